#pragma once

#include <functional>
#include <optional>
#include <string>

#include "apps/hub/cache.hpp"
#include "apps/hub/names.hpp"

namespace reprise::hub {

/// One revision of one model, on the hub and in the cache. It retries what may succeed later.
class Repository {
 public:
  /// What differs between the formats of weights.
  struct Steps {
    /// Something that the model cannot run without, and that the cache lacks for this commit.
    std::function<std::optional<std::string>(const std::string& commit)> first_missing;
    /// Asks the hub which commit a branch or tag names.
    std::function<std::string()> find_commit;
    /// Downloads what the cache lacks.
    std::function<void(const std::string& commit)> complete;
  };

  Repository(const ModelId& id, const HubSettings& settings, const std::stop_token& stop);

  const Cache& cache() const { return cache_; }

  /// Brings the cache up to date, and gives the commit to use. That is an older one if the hub is out of
  /// reach.
  std::string update(const Steps& steps);

  /// Nothing if the model has no such file.
  std::optional<RemoteFile> describe(const std::string& revision, const std::string& name);
  RemoteFile describe_required(const std::string& commit, const std::string& name);
  Listing list(const std::string& revision);
  Listing list_once(const std::string& revision) {
    return client_.list(revision, settings_.metadata_timeout);
  }
  std::string read_range(const RemoteFile& file, uint64_t offset, uint64_t count);

  /// These put a file in the commit's snapshot. The second gives false if the model has no such file.
  void require(const std::string& commit, const std::string& name);
  bool fetch_if_present(const std::string& commit, const std::string& name);

 private:
  void add_to_cache(const RemoteFile& file);
  /// Runs `attempt` with a timeout: until it succeeds, or briefly and once if the cache can stand in.
  template <class Attempt>
  auto ask(const Attempt& attempt);

  std::string revision_;
  const HubSettings& settings_;
  std::stop_token stop_;
  Cache cache_;
  Client client_;
  /// Whether a metadata request gets the full timeout and retries.
  bool should_retry_ = true;
};

}  // namespace reprise::hub
