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

/// What the upstream engines that serve one model can do between them.
struct UpstreamPool {
  /// What all of them take.
  EngineFeatures features;
  /// Each adapter that any has, and the workers that do not.
  std::map<std::string, std::vector<Address>, std::less<>> lacking_by_adapter;
};

/// All of a model but its weights: what turns text into tokens and back.
struct TextModel {
  /// Throws an `Error` that names the file at fault.
  static std::shared_ptr<const TextModel> load(std::string name, const std::filesystem::path& folder,
                                               uint32_t context_tokens);

  std::string name;
  /// The model's own. A worker with a small pool has less.
  uint32_t context_tokens = 0;
  std::shared_ptr<const Tokenizer> tokenizer;
  /// A base model has none.
  std::optional<ChatTemplate> chat_template;
  /// The tokens that end a reply.
  Tokens end_tokens;
  /// What the model's makers recommend, for the fields that a request leaves out.
  Sampling default_sampling;
  ReplyFormat reply_format;
  /// That of its workers' engines.
  uint32_t block_tokens = tuning::block_tokens;
  /// Set if upstream engines serve it. It may then have no tokenizer.
  std::optional<UpstreamPool> upstream;
  /// Of its tokenizer, its templates and its end tokens, so that tokens go only to weights that they were
  /// made for. 0 agrees with any.
  uint64_t text_digest = 0;
  /// Those that serve its name with another digest, or are of the other kind.
  std::vector<Address> other_workers;
};

/// The text models that a node's sessions use, by name. Thread-safe.
class ModelCatalog {
 public:
  /// One that the node is configured with, and that stays whether it has workers or not.
  void add(std::shared_ptr<const TextModel> model);
  /// The model that a name's workers serve now, until it is withdrawn.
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
