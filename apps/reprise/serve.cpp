#include <fmt/format.h>

#include "apps/node/interrupts.hpp"
#include "apps/node/node.hpp"
#include "apps/node/secret_file.hpp"
#include "apps/reprise/commands.hpp"
#include "schema/log.hpp"

namespace reprise {
namespace {

void add_workers(NodeSpec& node, const ServeOptions& options) {
  const uint32_t count = options.workers.value_or(1);
  if (options.prefill_workers >= count) {
    throw Error::invalid(
        fmt::format("--prefill-workers {} leaves no worker to decode; give --workers {} or more",
                    options.prefill_workers, options.prefill_workers + 1));
  }
  WorkerSpec worker = options.worker;
  if (options.workers && worker.device.kind == Device::Kind::unspecified) worker.device = {Device::Kind::any};
  for (uint32_t index = 0; index < count; ++index) {
    if (options.prefill_workers > 0)
      worker.role = index < options.prefill_workers ? WorkerRole::prefill : WorkerRole::decode;
    node.actors.push_back({"worker", worker});
  }
}

/// A single process needs a secret only for its admin routes, so it still starts on a read-only disk.
std::string user_secret_if_any() try { return read_user_secret(); } catch (const Error& error) {
  log::warn("the admin routes that need a key are closed: {}", error.what());
  return {};
}

}  // namespace

void serve(const ServeOptions& options) {
  log::start(log::Level::info);
  NodeSpec local{.name = "local", .actors = {{"gateway", options.gateway}, {"router", options.router}}};
  if (options.shard.disk_bytes == 0)
    throw Error::invalid("--cache-size 0 would empty the folder; leave out --cache-dir instead");
  if (!options.shard.folder.empty()) local.actors.push_back({"shard", options.shard});
  if (options.upstreams.empty()) {
    add_workers(local, options);
  } else {
    local.actors.push_back({std::string(role::discovery), options.upstreams});
  }
  const std::string secret =
      options.secret_file.empty() ? user_secret_if_any() : read_secret_file(options.secret_file);

  const Interrupts interrupts;
  Node node({.nodes = {local},
             .drain_timeout = std::chrono::seconds(options.drain_s),
             .tenants = options.tenants,
             .prices = options.prices,
             .aliases = options.aliases},
            local, secret, interrupts.source());
  node.start_actors();
  node.run(interrupts);
}

}  // namespace reprise
