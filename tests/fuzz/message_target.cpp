#include "actors/cluster/node_agent.hpp"
#include "actors/router/placement/baseline_policies.hpp"
#include "actors/shard/shard.hpp"
#include "tests/fuzz/fixed_reply_engine.hpp"
#include "tests/fuzz/target.hpp"
#include "tests/support/simulated_server.hpp"
#include "transport/memory/memory_network.hpp"

namespace reprise::fuzz {
namespace {

/// Changes the frames of a run, as a list of edits says.
class Tamperer {
 public:
  explicit Tamperer(std::string_view input) : edits_(std::min<size_t>(input.size() / sizeof(Edit), 16)) {
    input.copy(reinterpret_cast<char*>(edits_.data()), edits_.size() * sizeof(Edit));
  }

  void tamper(Frame& frame) {
    auto& [kind, sent] = kinds_.try_emplace(frame.envelope[2], kinds_.size(), 0).first->second;
    for (const Edit& edit : edits_) {
      if (edit.kind % 32U == kind && (edit.nth >= 128 || edit.nth % 8U == sent)) apply(edit, frame);
    }
    ++sent;
  }

 private:
  struct Edit {
    /// Types of message are numbered as they first appear.
    uint8_t kind;
    /// Which of that type; from 128 up, all.
    uint8_t nth;
    /// Into the body, in halves of words; the last two mean the size of the bulk memory, and the receiver.
    uint16_t place;
    uint32_t value;
  };

  static void apply(const Edit& edit, Frame& frame) {
    if (edit.place == 0xffff) {
      frame.bulk = frame.bulk.first(edit.value % (frame.bulk.size() + 1));
    } else if (edit.place == 0xfffe) {
      frame.envelope[0] = edit.value % 8;
    } else {
      const auto body = std::make_shared<std::vector<std::byte>>(frame.body.begin(), frame.body.end());
      std::memcpy(&body->at(edit.place * sizeof edit.value % body->size()), &edit.value, sizeof edit.value);
      frame.body = *body;
      frame.body_owner = body;
    }
  }

  std::vector<Edit> edits_;
  std::map<uint64_t, std::pair<size_t, size_t>> kinds_;
};

class TamperedTransport : public Transport {
 public:
  TamperedTransport(std::unique_ptr<Transport> inner, Tamperer& tamperer)
      : inner_(std::move(inner)), tamperer_(tamperer) {}

  SendResult send(NodeId peer, Frame frame) override {
    tamperer_.tamper(frame);
    return inner_->send(peer, std::move(frame));
  }

  const NodeIdentity& identity() const override { return inner_->identity(); }
  void start(TransportObserver& observer) override { inner_->start(observer); }
  void stop() override { inner_->stop(); }
  void dial(const std::string& address) override { inner_->dial(address); }
  void stop_dialing(const std::string& address) override { inner_->stop_dialing(address); }
  std::vector<LinkInfo> links() const override { return inner_->links(); }
  Bulk allocate(size_t bytes) override { return inner_->allocate(bytes); }
  bool carries_device_memory(NodeId peer) const override { return inner_->carries_device_memory(peer); }
  ReceiveBufferId expect_bulk(const Bulk& memory) override { return inner_->expect_bulk(memory); }

 private:
  std::unique_ptr<Transport> inner_;
  Tamperer& tamperer_;
};

class TamperedCluster : public Simulation {
 public:
  explicit TamperedCluster(std::string_view edits)
      : Simulation(1), tamperer_(edits), network_([this] { return scheduler.now(); }, defer(), 1) {}

  void start(const std::string& name, std::vector<ChildSpec> children) {
    auto inner = network_.join({{NodeId{stable_hash(name)}, name, name + ":1"}, "secret"});
    Transport& transport = transports_.emplace_back(std::move(inner), tamperer_);
    Runtime& runtime = runtimes_.emplace_back(scheduler, transport);
    runtime.spawn(make_node_agent(&transport, {"front:1"}, [] {}), {"node", name});
    runtime.spawn(std::make_unique<Supervisor>(std::move(children)));
  }

  bool serves(HttpRequest request) {
    const Client client = send(std::move(request));
    return scheduler.run_until([&] { return client->complete; }, std::chrono::seconds(1)) &&
           client->status == 200;
  }

 private:
  Tamperer tamperer_;
  MemoryNetwork network_;
  std::deque<TamperedTransport> transports_;
  std::deque<Runtime> runtimes_;
};

}  // namespace

/// Edits to the messages of a cluster that serves some calls, so that each arrives where it is expected. A
/// peer that lies may fail a call or an actor, but not a process.
void read_tampered_messages(std::string_view input) {
  TamperedCluster cluster(input);
  const TimedOptions engine{.kv_tokens = 1024, .context_tokens = 512};
  const auto make_alternating_router = [] { return make_router([] { return make_round_robin(true); }); };
  const bool alternates = input.size() % 2 == 0;
  cluster.start("front", {cluster.session_host(), cluster.gateway(), cluster.worker("near", engine)});
  cluster.start("back", {cluster.worker("far", engine, {.host_tokens = 256, .always_fetch = true}),
                         FixedReplyEngine::discovery(cluster.scheduler, false)});
  cluster.start("store", {alternates ? ChildSpec{{"router", "router"}, make_alternating_router}
                                     : Simulation::router("router"),
                          {{"shard", "shard"}, [] { return make_shard(size_t{1} << 20, nullptr); }}});
  cluster.scheduler.run_for(std::chrono::milliseconds(300));

  bool all_succeeded = true;
  for (const char* rest : {R"("model": "toy", "logprobs": true, "top_logprobs": 2, "logit_bias": {"7": 1})",
                           R"("model": "toy", "response_format": {"type": "json_object"})",
                           R"("model": "toy", "n": 2)", R"("model": "big", "stream": true)"}) {
    const auto body = fmt::format(
        R"({{"messages": [{{"role": "user", "content": "{:x<70}"}}], "max_tokens": 3, {}}})", "", rest);
    all_succeeded &= cluster.serves({"POST", "/v1/chat/completions", {}, body});
  }
  all_succeeded &= cluster.serves({"GET", "/metrics"});
  all_succeeded &= cluster.serves({"GET", "/admin/status"});
  if (!all_succeeded) throw Error::invalid("a call failed");
}

}  // namespace reprise::fuzz
