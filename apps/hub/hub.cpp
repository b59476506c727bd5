#include "apps/hub/hub.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "apps/hub/cache.hpp"
#include "apps/hub/names.hpp"
#include "apps/hub/retry.hpp"
#include "schema/log.hpp"
#include "schema/util/json.hpp"

namespace reprise {
namespace hub {
namespace {

/// How long the hub may take to name a model's latest commit, when the cache has an earlier answer.
constexpr std::chrono::seconds timeout_with_cache{3};

constexpr const char* config_file = "config.json";
constexpr const char* tokenizer_file = "tokenizer.json";
constexpr const char* weights_file = "model.safetensors";
constexpr const char* index_file = "model.safetensors.index.json";
constexpr std::array optional_files{"generation_config.json", "tokenizer_config.json",
                                    "special_tokens_map.json", "chat_template.jinja", "chat_template.json"};

std::set<std::string> shards_in(const std::filesystem::path& snapshot) {
  const JsonDocument index = JsonDocument::load(snapshot / index_file);
  std::set<std::string> shards;
  for (const auto& [tensor, shard] : index.root().at("weight_map").members()) {
    const std::string_view name = shard.as_string();
    if (!is_plain_name(name) || !name.ends_with(".safetensors")) {
      throw shard.invalid("must name a safetensors file in the same folder, not " + in_quotes(name));
    }
    shards.emplace(name);
  }
  return shards;
}

/// Gets one model into the cache.
class Fetch {
 public:
  Fetch(const ModelId& id, const HubSettings& settings, const FetchHooks& hooks)
      : revision_(id.revision),
        settings_(settings),
        hooks_(hooks),
        cache_(settings.cache, id.repository),
        client_(settings, id.repository, hooks.stop) {}

  std::filesystem::path run() {
    const std::optional<std::string> cached = cache_.commit_of(revision_);
    const bool is_usable = cached && !first_missing(*cached);
    if (settings_.offline) {
      if (is_usable) return accept(*cached);
      throw Error::invalid(fmt::format("HF_HUB_OFFLINE is set, and {} is not in the cache at {}",
                                       cached ? *first_missing(*cached) : "the model",
                                       settings_.cache.string()));
    }

    bool hub_answered = false;
    try {
      const std::string commit = find_commit(is_usable);
      hub_answered = true;
      // The cached snapshot may lack optional files. They get one short attempt.
      should_retry_ = !is_usable || commit != *cached;
      return complete(commit);
    } catch (const Error& error) {
      throw_if_stopped(hooks_.stop);
      if (!is_usable || (hub_answered && !is_transient(error))) throw;
      log::warn("{}; using the copy in the cache", error.what());
      return accept(*cached);
    }
  }

 private:
  /// A file that the model cannot run without, and that its snapshot lacks.
  std::optional<std::string> first_missing(const std::string& commit) const {
    std::set<std::string> needed{config_file, tokenizer_file};
    if (hooks_.with_weights) {
      const bool is_sharded = !cache_.has(commit, weights_file) && cache_.has(commit, index_file);
      needed.merge(is_sharded ? shards_in(cache_.snapshot(commit)) : std::set<std::string>{weights_file});
    }
    const auto missing =
        std::ranges::find_if(needed, [&](const auto& name) { return !cache_.has(commit, name); });
    return missing == needed.end() ? std::nullopt : std::optional(*missing);
  }

  std::string find_commit(bool has_fallback) {
    if (is_commit(revision_)) return revision_;
    should_retry_ = !has_fallback;
    if (const auto config = describe(revision_, config_file)) return config->commit;
    throw Error::invalid(fmt::format("there is no such folder, and {} has no such model with a {}",
                                     settings_.endpoint, config_file));
  }

  /// Downloads what the snapshot lacks. The ref is written last, so it always names a complete snapshot, even
  /// while a newer one arrives.
  std::filesystem::path complete(const std::string& commit) {
    require(commit, config_file);
    std::filesystem::path snapshot = accept(commit);
    require(commit, tokenizer_file);
    for (const char* name : optional_files) fetch_if_present(commit, name);
    if (cache_.has(commit, "chat_template.jinja"))
      fetch_if_present(commit, "additional_chat_templates/tool_use.jinja");
    if (hooks_.with_weights && !fetch_if_present(commit, weights_file)) {
      if (!fetch_if_present(commit, index_file)) {
        throw Error::invalid(
            fmt::format("the model has neither {} nor {}, and only safetensors weights are "
                        "supported",
                        weights_file, index_file));
      }
      for (const std::string& shard : shards_in(snapshot)) require(commit, shard);
    }
    cache_.record_commit(revision_, commit);
    return snapshot;
  }

  std::filesystem::path accept(const std::string& commit) const {
    if (hooks_.check_config) hooks_.check_config(cache_.snapshot(commit));
    return cache_.snapshot(commit);
  }

  void require(const std::string& commit, const std::string& name) {
    if (!cache_.has(commit, name) && !download_from_hub(commit, name))
      throw Error::invalid("the model has no " + name);
  }

  /// False if the model has no such file.
  bool fetch_if_present(const std::string& commit, const std::string& name) {
    if (cache_.has(commit, name)) return true;
    if (cache_.is_known_absent(commit, name)) return false;
    if (download_from_hub(commit, name)) return true;
    cache_.record_absent(commit, name);
    return false;
  }

  bool download_from_hub(const std::string& commit, const std::string& name) {
    const std::optional<RemoteFile> file = describe(commit, name);
    if (!file) return false;
    if (file->commit != commit) {
      throw Error::invalid(
          fmt::format("the hub offered {} from commit {}, not {}", name, file->commit, commit));
    }
    cache_.add(*file, hooks_.stop, [&](const std::filesystem::path& blob) {
      download(client_, *file, blob, settings_.retry_backoff, hooks_.stop);
    });
    return true;
  }

  std::optional<RemoteFile> describe(const std::string& revision, const std::string& name) {
    if (!should_retry_) {
      return client_.describe(revision, name, std::min(settings_.metadata_timeout, timeout_with_cache));
    }
    for (Backoff backoff{settings_.retry_backoff, hooks_.stop};;) {
      try {
        return client_.describe(revision, name, settings_.metadata_timeout);
      } catch (const Error& error) {
        backoff.after(error);
      }
    }
  }

  std::string revision_;
  const HubSettings& settings_;
  const FetchHooks& hooks_;
  Cache cache_;
  Client client_;
  /// Whether a metadata request gets the full timeout and retries.
  bool should_retry_ = true;
};

}  // namespace
}  // namespace hub

std::filesystem::path fetch_model(std::string_view id_or_folder, const HubSettings& settings,
                                  const FetchHooks& hooks) {
  std::error_code ignored;
  const std::filesystem::file_status status = std::filesystem::status(id_or_folder, ignored);
  if (std::filesystem::is_directory(status)) return id_or_folder;
  if (std::filesystem::exists(status)) {
    throw Error::invalid(in_quotes(id_or_folder) + " is a file; a model is a folder with config.json in it");
  }

  const hub::ModelId id = hub::ModelId::parse(id_or_folder);
  try {
    if (settings.cache.empty()) throw Error::invalid("there is no place for the cache: set HF_HOME or HOME");
    return hub::Fetch(id, settings, hooks).run();
  } catch (const Error& error) {
    throw error.within(id_or_folder);
  } catch (const std::filesystem::filesystem_error& error) {
    throw Error::invalid(fmt::format("{}: cannot use {} in the cache: {}", id_or_folder,
                                     error.path1().string(), error.code().message()));
  }
}

}  // namespace reprise
