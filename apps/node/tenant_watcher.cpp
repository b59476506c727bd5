#include "apps/node/tenant_watcher.hpp"

#include <algorithm>
#include <condition_variable>
#include <mutex>

#include "actors/runtime/member.hpp"
#include "schema/log.hpp"

namespace reprise {
namespace {

/// How often a node reads the tenants' files again. An edit counts once two readings in a row agree.
constexpr std::chrono::milliseconds tenants_poll_interval{500};

std::optional<std::string> try_read(const FileReader& read, const std::filesystem::path& file) {
  try {
    return read(file);
  } catch (const Error&) {
    return std::nullopt;
  }
}

/// A node that `up` started received the cluster file's text, and may have no such file, or an old one. So
/// the file on its disk is used only once it changes.
TenantReloader::Loader loader_for(const ClusterSpec& cluster, const NodeSpec& node) {
  const bool has_gateway = std::ranges::contains(node.actors, role::gateway, &ActorSpec::type);
  const auto key_files = has_gateway ? TenantSpec::KeyFiles::read : TenantSpec::KeyFiles::skip;
  if (cluster.file.empty())
    return [spec = cluster.tenants, key_files](const FileReader& read) { return spec.load(read, key_files); };

  return [spec = cluster.tenants, file = cluster.file, last_text = try_read(read_file, cluster.file),
          key_files](const FileReader& read) mutable {
    if (const auto text = try_read(read, file); text && text != last_text) {
      spec = ClusterSpec::parse(*text, file).tenants;
      last_text = text;
    }
    return spec.load(read, key_files);
  };
}

}  // namespace

TenantWatcher::TenantWatcher(const ClusterSpec& cluster, const NodeSpec& node)
    : reloader_(tenants_, loader_for(cluster, node)) {
  log_table("loaded");
  if (cluster.tenants.is_inline() && !tenants_->table()->is_open() && !try_read(read_file, cluster.file)) {
    log::warn("{} is not on this machine, so edits to its tenants arrive only if it is copied here",
              cluster.file.string());
  }
  if (reloader_.has_files()) thread_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
}

void TenantWatcher::watch(const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any timer;
  while (!timer.wait_for(lock, stop, tenants_poll_interval, [&] { return stop.stop_requested(); })) {
    try {
      if (reloader_.poll()) log_table("reloaded");
    } catch (const std::exception& failure) {
      log::error("the tenants stay as they were: {}", failure.what());
    }
  }
}

void TenantWatcher::log_table(std::string_view verb) const {
  const auto table = tenants_->table();
  if (!table->problem.empty()) log::error("the tenants are not reloaded whole: {}", table->problem);
  if (table->is_open()) return;
  log::info("{} {} tenants, with {} keys", verb, table->tenants.size(), table->keys.size());
  if (table->anonymous)
    log::warn("callers with no known key are let in, as {}", in_quotes(*table->anonymous));
}

}  // namespace reprise
