#include "apps/hub/repository.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "apps/hub/retry.hpp"
#include "schema/log.hpp"

namespace reprise::hub {
namespace {

/// How long the hub may take to name a model's latest commit, when the cache has an earlier answer.
constexpr std::chrono::seconds timeout_with_cache{3};

}  // namespace

Repository::Repository(const ModelId& id, const HubSettings& settings, const std::stop_token& stop)
    : revision_(id.revision),
      settings_(settings),
      stop_(stop),
      cache_(settings.cache, id.repository),
      client_(settings, id.repository, stop) {}

std::string Repository::update(const Steps& steps) {
  const std::optional<std::string> cached = cache_.commit_of(revision_);
  const std::optional<std::string> missing = cached ? steps.first_missing(*cached) : "the model";
  const std::optional<std::string> fallback = missing ? std::nullopt : cached;
  if (settings_.offline) {
    if (fallback) return *fallback;
    throw Error::invalid(fmt::format("HF_HUB_OFFLINE is set, and {} is not in the cache at {}",
                                     missing.value_or(""), settings_.cache.string()));
  }

  bool hub_answered = false;
  try {
    should_retry_ = !fallback;
    std::string commit = is_commit(revision_) ? revision_ : steps.find_commit();
    hub_answered = true;
    // The cached snapshot may lack optional files. They get one short attempt.
    should_retry_ = commit != fallback;
    steps.complete(commit);
    // The ref is written last, so the model is complete in the snapshot that it names, even while a newer one
    // arrives. A repository's GGUF files share the ref, so another tag may have to be fetched again.
    cache_.record_commit(revision_, commit);
    return commit;
  } catch (const Error& error) {
    throw_if_stopped(stop_);
    if (!fallback || (hub_answered && !is_transient(error))) throw;
    log::warn("{}; using the copy in the cache", error.what());
    return *fallback;
  }
}

template <class Attempt>
auto Repository::ask(const Attempt& attempt) {
  if (!should_retry_) return attempt(std::min(settings_.metadata_timeout, timeout_with_cache));
  for (Backoff backoff{settings_.retry_backoff, stop_};;) {
    try {
      return attempt(settings_.metadata_timeout);
    } catch (const Error& error) {
      backoff.after(error);
    }
  }
}

std::optional<RemoteFile> Repository::describe(const std::string& revision, const std::string& name) {
  auto file = ask([&](std::chrono::seconds timeout) { return client_.describe(revision, name, timeout); });
  if (file && is_commit(revision) && file->commit != revision) {
    throw Error::invalid(
        fmt::format("the hub offered {} from commit {}, not {}", name, file->commit, revision));
  }
  return file;
}

RemoteFile Repository::describe_required(const std::string& commit, const std::string& name) {
  if (auto file = describe(commit, name)) return *std::move(file);
  throw Error::invalid("the model has no " + name);
}

Listing Repository::list(const std::string& revision) {
  return ask([&](std::chrono::seconds timeout) { return client_.list(revision, timeout); });
}

std::string Repository::read_range(const RemoteFile& file, uint64_t offset, uint64_t count) {
  return ask([&](std::chrono::seconds /*timeout*/) { return client_.read_range(file, offset, count); });
}

void Repository::require(const std::string& commit, const std::string& name) {
  if (!cache_.has(commit, name)) add_to_cache(describe_required(commit, name));
}

bool Repository::fetch_if_present(const std::string& commit, const std::string& name) {
  if (cache_.has(commit, name)) return true;
  if (cache_.is_known_absent(commit, name)) return false;
  const std::optional<RemoteFile> file = describe(commit, name);
  file ? add_to_cache(*file) : cache_.record_absent(commit, name);
  return file.has_value();
}

void Repository::add_to_cache(const RemoteFile& file) {
  cache_.add(file, stop_, [&](const std::filesystem::path& blob) {
    download(client_, file, blob, settings_.retry_backoff, stop_);
  });
}

}  // namespace reprise::hub
