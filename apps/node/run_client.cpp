#include "apps/node/run_client.hpp"

#include <utility>

#include "apps/node/interrupts.hpp"
#include "apps/node/node.hpp"
#include "schema/log.hpp"

namespace reprise {
namespace {

/// Requests a stop when another actor ends.
class ExitWatcher : public Actor {
 public:
  ExitWatcher(const Address& actor, std::stop_source stop) : actor_(actor), stop_(std::move(stop)) {}

 private:
  void start() override { monitor(actor_); }
  void on_down(const Address& /*peer*/) override { stop_.request_stop(); }

  Address actor_;
  std::stop_source stop_;
};

}  // namespace

void run_client(const std::filesystem::path& cluster_file, std::unique_ptr<Actor> client) {
  log::start(log::Level::warn);
  const Interrupts interrupts;
  const ClusterSpec cluster = ClusterSpec::load(cluster_file);
  Node node(cluster, {.name = "client"}, cluster.read_secret(), interrupts.source());
  node.runtime().spawn(
      std::make_unique<ExitWatcher>(node.start_client(std::move(client)), interrupts.source()));
  interrupts.wait();
}

}  // namespace reprise
