#include "apps/vllm/embedded_node.hpp"

#include <fmt/format.h>
#include <pthread.h>

#include <csignal>
#include <utility>

#include "actors/cluster/node_agent.hpp"
#include "actors/runtime/supervisor.hpp"
#include "apps/node/machine.hpp"
#include "schema/limits.hpp"
#include "transport/ucx/ucx_transport.hpp"

namespace reprise::connector {
namespace {

/// So that a snapshot for the index holds up no transfer.
constexpr unsigned actor_threads = 2;

/// Blocks all signals but faults for its lifetime, so that threads started meanwhile inherit that mask.
class SignalBlocker {
 public:
  SignalBlocker() {
    sigset_t all;
    sigfillset(&all);
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&all, fault);
    pthread_sigmask(SIG_BLOCK, &all, &before_);
  }
  SignalBlocker(const SignalBlocker&) = delete;
  SignalBlocker& operator=(const SignalBlocker&) = delete;
  ~SignalBlocker() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

/// An idle actor whose member name announces a block format to the routers.
class FormatAnnouncer : public Actor {
  void start() override {}
};

std::vector<std::string> addresses_in(const ClusterSpec& cluster) {
  std::vector<std::string> addresses;
  for (const NodeSpec& node : cluster.nodes) {
    if (node.listen) addresses.push_back(node.listen->text());
  }
  for (const HostPort& member : cluster.join) addresses.push_back(member.text());
  if (addresses.empty())
    throw Error::invalid(
        fmt::format("no node in {} has a `listen` address", in_quotes(cluster.file.string())));
  return addresses;
}

}  // namespace

EmbeddedNode::EmbeddedNode(const std::filesystem::path& cluster_file, std::string name)
    : name_(std::move(name)), cluster_(ClusterSpec::load(cluster_file)) {
  if (name_.empty() || name_.size() > limits::host_name_bytes || name_.contains('/'))
    throw Error::invalid(
        fmt::format("a node's name has 1 to {} bytes, and no slash", limits::host_name_bytes));
  std::vector<std::string> seeds = addresses_in(cluster_);

  const SignalBlocker blocked_signals;
  scheduler_.emplace(actor_threads);
  transport_ = make_ucx_transport({{NodeId{machine::fresh_seed() | 1}, name_, ""}, cluster_.read_secret()});
  runtime_.emplace(*scheduler_, *transport_);
  // The cluster must not shut down the host process, so the stop callback does nothing.
  const ChildSpec agent{{std::string(role::node), name_},
                        [transport = transport_.get(), seeds = std::move(seeds)] {
                          return make_node_agent(transport, seeds, [] {});
                        }};
  runtime_->spawn(std::make_unique<Supervisor>(std::vector{agent}),
                  {std::string(role::supervisor), name_ + "/supervisor"});
}

void EmbeddedNode::mirror(std::vector<FormatId> formats) {
  if (index_) throw Error::invalid("the client has a mirror already");
  if (formats.empty()) throw Error::invalid("a mirror needs a format");
  runtime_->spawn(index_.emplace(std::move(formats)).make_subscriber());
}

std::optional<size_t> EmbeddedNode::lookup(std::span<const BlockKey> keys) {
  if (!index_) throw Error::invalid("the client has no mirror");
  return index_->lookup(keys);
}

void EmbeddedNode::attach(FormatId format, const reprise_pages& pages, Seconds timeout) {
  if (layout_) throw Error::invalid("the client has its pages already");
  const bool is_timeout_valid = timeout > Seconds::zero() && timeout <= limits::connector_longest_timeout;
  if (!is_timeout_valid) {
    throw Error::invalid(fmt::format("a timeout is above 0 and at most {} seconds",
                                     Seconds(limits::connector_longest_timeout).count()));
  }
  PageLayout layout(pages);

  const SignalBlocker blocked_signals;
  copier_ = pages.gpu == reprise_host_memory ? make_cpu_copier(layout) : make_cuda_copier(layout, pages.gpu);
  const MoverOptions options{format, layout.block_bytes, layout.run_blocks(), cluster_.shard_copies,
                             std::chrono::ceil<Duration>(timeout)};
  auto mover = std::make_unique<BlockMover>(options, *copier_, copy_thread_.emplace());
  mover_ = mover.get();
  std::future<Door> door = mover->door_when_started();
  runtime_->spawn(std::move(mover));
  mover_door_ = door.get();
  format_ = format;
  layout_ = std::move(layout);
}

void EmbeddedNode::require_pages() const {
  if (!layout_) throw Error::invalid("the client has no pages");
}

void EmbeddedNode::announce(std::string model) {
  require_pages();
  const std::string place = fmt::format("{}/{}-{:016x}", name_, role::connector, std::to_underlying(format_));
  runtime_->spawn(std::make_unique<FormatAnnouncer>(),
                  {std::string(role::connector), place, std::move(model)});
}

void EmbeddedNode::submit(TransferSpec spec) {
  require_pages();
  layout_->check(spec.slots);
  mover_door_.post([mover = mover_, transfer = std::make_shared<Transfer>(std::move(spec), outcomes_)] {
    mover->begin(transfer);
  });
}

}  // namespace reprise::connector
