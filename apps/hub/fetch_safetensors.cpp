#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "apps/hub/fetch.hpp"
#include "apps/hub/gguf_names.hpp"
#include "apps/hub/repository.hpp"
#include "schema/util/json.hpp"

namespace reprise::hub {
namespace {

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

class SafetensorsFetch {
 public:
  SafetensorsFetch(const ModelId& id, const HubSettings& settings, const FetchHooks& hooks)
      : id_(id), settings_(settings), hooks_(hooks), repository_(id, settings, hooks.stop) {}

  std::filesystem::path run() {
    const std::string commit =
        repository_.update({.first_missing = std::bind_front(&SafetensorsFetch::first_missing, this),
                            .find_commit = std::bind_front(&SafetensorsFetch::find_commit, this),
                            .complete = std::bind_front(&SafetensorsFetch::complete, this)});
    check_config(commit);
    return repository_.cache().snapshot(commit);
  }

 private:
  std::optional<std::string> first_missing(const std::string& commit) const {
    const Cache& cache = repository_.cache();
    std::set<std::string> needed{config_file, tokenizer_file};
    if (hooks_.with_weights) {
      const bool is_sharded = !cache.has(commit, weights_file) && cache.has(commit, index_file);
      needed.merge(is_sharded ? shards_in(cache.snapshot(commit)) : std::set<std::string>{weights_file});
    }
    const auto missing =
        std::ranges::find_if(needed, [&](const auto& name) { return !cache.has(commit, name); });
    return missing == needed.end() ? std::nullopt : std::optional(*missing);
  }

  std::string find_commit() {
    if (const auto config = repository_.describe(id_.revision, config_file)) return config->commit;
    refuse_if_only_gguf(id_.revision);
    throw Error::invalid(fmt::format("there is no such folder, and {} has no such model with a {}",
                                     settings_.endpoint, config_file));
  }

  void complete(const std::string& commit) try {
    repository_.require(commit, config_file);
    check_config(commit);
    repository_.require(commit, tokenizer_file);
    for (const char* name : optional_files) repository_.fetch_if_present(commit, name);
    if (repository_.cache().has(commit, "chat_template.jinja"))
      repository_.fetch_if_present(commit, "additional_chat_templates/tool_use.jinja");
    if (hooks_.with_weights) fetch_weights(commit);
  } catch (const Error& error) {
    // Many GGUF repositories have some of these files too.
    if (error.remedy() == Remedy::fix_request) refuse_if_only_gguf(commit);
    throw;
  }

  void fetch_weights(const std::string& commit) {
    if (repository_.fetch_if_present(commit, weights_file)) return;
    if (!repository_.fetch_if_present(commit, index_file)) {
      throw Error::invalid(
          fmt::format("the model has neither {} nor {}, and only safetensors and GGUF weights are supported",
                      weights_file, index_file));
    }
    for (const std::string& shard : shards_in(repository_.cache().snapshot(commit)))
      repository_.require(commit, shard);
  }

  void check_config(const std::string& commit) const {
    if (hooks_.check_config) hooks_.check_config(repository_.cache().snapshot(commit));
  }

  /// Says what to type. We choose no file for the user, since a model's name must mean the same weights on
  /// every node, whatever each has in its cache.
  void refuse_if_only_gguf(const std::string& revision) {
    std::vector<std::string> files;
    try {
      files = repository_.list_once(revision).files;
    } catch (const Error&) {
      return;
    }
    const GgufChoices choices(files);
    const auto is_safetensors = [](const std::string& name) { return name.ends_with(".safetensors"); };
    if (!choices.empty() && std::ranges::none_of(files, is_safetensors))
      throw choices.needs_tag(id_.repository);
  }

  const ModelId& id_;
  const HubSettings& settings_;
  const FetchHooks& hooks_;
  Repository repository_;
};

}  // namespace

FetchedModel fetch_safetensors(const ModelId& id, const HubSettings& settings, const FetchHooks& hooks) {
  return {.path = SafetensorsFetch(id, settings, hooks).run()};
}

}  // namespace reprise::hub
