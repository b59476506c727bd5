#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "actors/text/chat/chat_template.hpp"
#include "actors/text/reply/reply_format.hpp"
#include "actors/text/tokenizer/tokenizer.hpp"
#include "schema/ids.hpp"
#include "schema/limits.hpp"
#include "schema/sampling.hpp"
#include "schema/tuning.hpp"
#include "schema/upstream.hpp"
#include "schema/util/recent_set.hpp"

namespace reprise {

/// The combined capabilities of the upstream engines that serve one model.
struct UpstreamPool {
  /// The features that all of them support.
  EngineFeatures features;
  /// For each LoRA adapter that any of them has, the workers that lack it.
  std::map<std::string, std::vector<Address>, std::less<>> workers_without_adapter;
};

/// Everything about a model except its weights: the tokenizer, chat template, reply format and defaults.
struct TextModel {
  /// Throws an `Error` that names the file at fault.
  static std::shared_ptr<const TextModel> load(std::string name, const std::filesystem::path& folder,
                                               uint32_t context_tokens);

  std::string name;
  /// The model's maximum context length. A worker with a small KV cache has less.
  uint32_t context_tokens = 0;
  std::shared_ptr<const Tokenizer> tokenizer;
  /// A base model has none.
  std::optional<ChatTemplate> chat_template;
  /// The tokens that end a reply.
  Tokens end_tokens;
  /// The defaults from `generation_config.json`, for the fields that a request leaves out.
  Sampling default_sampling;
  ReplyFormat reply_format;
  /// The KV block size of its workers' engines.
  uint32_t block_tokens = tuning::block_tokens;
  /// Set if upstream engines serve it. It may then have no tokenizer.
  std::optional<UpstreamPool> upstream;
  /// A hash of the tokenizer, templates and end tokens, so that tokens go only to workers with matching
  /// weights. 0 matches any digest.
  uint64_t text_digest = 0;
  /// The workers that serve this name with another digest, or are of the other kind (built-in or upstream).
  std::vector<Address> incompatible_workers;
};

/// A thread-safe registry of the text models that a node's sessions use, by name.
class ModelCatalog {
 public:
  /// Adds a model from the node's configuration. It stays even when it has no workers.
  void add(std::shared_ptr<const TextModel> model);
  /// Sets the version of a model that its workers now serve, until `withdraw`.
  void update(std::shared_ptr<const TextModel> model);
  void withdraw(const std::string& name);

  /// Null if there is none of that name.
  std::shared_ptr<const TextModel> find(std::string_view name) const;
  std::vector<std::string> names() const;
  bool is_configured(std::string_view name) const;
  /// Whether a model or an adapter has had this name.
  bool has_known(const std::string& name) const;

 private:
  using Models = std::map<std::string, std::shared_ptr<const TextModel>, std::less<>>;

  mutable std::mutex mutex_;
  Models models_;
  Models configured_;
  RecentSet<std::string> known_names_{limits::former_model_names};
};

}  // namespace reprise
