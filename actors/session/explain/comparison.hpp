#pragma once

#include <optional>
#include <string>

#include "actors/session/explain/prefix_break.hpp"
#include "actors/text/text_model.hpp"
#include "schema/call.hpp"
#include "schema/time.hpp"

namespace reprise {

/// The parts of a call that decide which blocks it can reuse.
struct CacheInputs {
  std::string model;
  std::string cache_scope;
  std::string cache_salt;
  Prompt prompt;
  /// The date that the chat template was given.
  WallTime date;
};

/// How and why two prompts differ.
struct Divergence {
  PrefixBreak kind = PrefixBreak::edit;
  MissReason reason = MissReason::history_changed;
  MissCause cause = MissCause::none;
  std::optional<MessagePlace> message;
};

/// Finds where and why a prompt diverges from an earlier one. It compares the rendered prompts, so a
/// difference that the model never sees is not reported. It renders each several times, so use it only on a
/// cache miss.
///
/// Any member may throw the `Error` of a template that refuses a chat.
class Comparison {
 public:
  /// `model` is that of `after`. If it is null, chats are rendered by `approximate_render`. The arguments
  /// must outlive the comparison.
  Comparison(const CacheInputs& before, const CacheInputs& after, const TextModel* model);

  /// Nothing if either prompt is a prefix of the other, ignoring the generation prompt.
  const std::optional<Divergence>& divergence() const { return divergence_; }

  /// The rendered prompts, and their common prefix. They are empty if the comparison did not need the text.
  const std::string& text_before() const { return text_before_.text; }
  const std::string& text_after() const { return text_after_.text; }
  size_t same_bytes() const { return same_bytes_; }
  /// How much of `text_after` would match without the cause of the miss, and without timestamps and ids after
  /// it.
  size_t shareable_bytes() const;

  struct TokenCounts {
    uint32_t before = 0;
    uint32_t after = 0;
    uint32_t shared = 0;
    /// As `shareable_bytes`.
    uint32_t shareable = 0;
  };
  /// Tokenizes both prompts, approximately if there is no tokenizer.
  TokenCounts count_tokens() const;

 private:
  PromptText render(const Prompt& prompt, WallTime date) const;
  PromptText render(const Chat& chat, WallTime date) const;
  std::optional<Divergence> compare_prompts();
  std::optional<Divergence> compare_chats(const Chat& before, const Chat& after) const;
  /// Whether the common prefix would be longer if the earlier chat had the later one's `field`.
  bool causes_divergence(std::string Chat::* field) const;
  std::string before_with_later(std::string Chat::* field) const;
  /// The index of the message of `before` in which the two diverge, or the message count if that is after the
  /// last.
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
