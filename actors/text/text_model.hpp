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
#include "schema/sampling.hpp"
#include "schema/tuning.hpp"

namespace reprise {

/// What the upstream engines that serve one model can do between them.
struct UpstreamPool {
  /// Whether all of their templates take system messages after the first.
  bool takes_late_system = true;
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
};

/// The text models that a node has loaded, by name. Thread-safe.
class ModelCatalog {
 public:
  void add(std::shared_ptr<const TextModel> model);
  /// Null if there is none of that name.
  std::shared_ptr<const TextModel> find(std::string_view name) const;
  std::vector<std::string> names() const;

 private:
  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<const TextModel>, std::less<>> models_;
};

}  // namespace reprise
