#pragma once

#include <optional>
#include <string>

#include "actors/session/explain/prefix_break.hpp"
#include "actors/text/text_model.hpp"
#include "schema/call.hpp"
#include "schema/time.hpp"

namespace reprise {

/// All of a call that decides which blocks it can reuse.
struct CacheInputs {
  std::string model;
  std::string cache_scope;
  std::string cache_salt;
  Prompt prompt;
  /// What the chat template was told.
  Date date;
};

struct Divergence {
  PrefixBreak parting = PrefixBreak::edit;
  MissReason reason = MissReason::history_changed;
  MissCause culprit = MissCause::none;
  std::optional<MessagePlace> message;
};

/// Finds where and why a prompt parts from an earlier one. It goes by what the template makes of them, so a
/// difference that the model never sees is never blamed. It renders each several times: it is for misses.
///
/// Any member may throw the `Error` of a template that refuses a chat.
class Comparison {
 public:
  /// `model` is that of `after`. With none, a chat is taken to be its tools and then its messages, whole. The
  /// arguments must outlive the comparison.
  Comparison(const CacheInputs& before, const CacheInputs& after, const TextModel* model);

  /// Nothing if either prompt begins with the other, but for how a template opens a reply.
  const std::optional<Divergence>& divergence() const { return divergence_; }

  /// The prompts as the model sees them, and how far they agree. They are empty where text is not the matter.
  const std::string& text_before() const { return text_before_.text; }
  const std::string& text_after() const { return text_after_.text; }
  size_t same_bytes() const { return same_bytes_; }
  /// How much of `text_after` would agree, but for the culprit and any timestamps and ids after it.
  size_t shareable_bytes() const;

  struct TokenCounts {
    uint32_t before = 0;
    uint32_t after = 0;
    uint32_t shared = 0;
    /// As `shareable_bytes`.
    uint32_t shareable = 0;
  };
  /// Tokenizes both or, with no tokenizer, sketches them.
  TokenCounts count_tokens() const;

 private:
  PromptText render(const Prompt& prompt, Date date) const;
  PromptText render(const Chat& chat, Date date) const;
  std::optional<Divergence> compare_prompts();
  std::optional<Divergence> compare_chats(const Chat& before, const Chat& after) const;
  /// Whether the earlier chat would agree for longer with the later one's tools, or its variables.
  bool causes_divergence(std::string Chat::* field) const;
  std::string before_with_later(std::string Chat::* field) const;
  /// The message of `before` in which the two part, or its size if that is after the last.
  size_t locate(const Chat& before, const Chat& after) const;
  Divergence in_message(const Chat& before, const Chat& after, size_t index) const;
  MissCause volatile_cause() const;

  const CacheInputs& before_;
  const CacheInputs& after_;
  const TextModel* model_;
  PromptText text_before_;
  PromptText text_after_;
  size_t same_bytes_ = 0;
  std::optional<Divergence> divergence_;
};

}  // namespace reprise
