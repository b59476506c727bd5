#include "actors/session/explain/comparison.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "actors/session/explain/approximate_prompt.hpp"
#include "actors/session/explain/miss_causes.hpp"
#include "actors/session/tuning.hpp"
#include "actors/text/tokenizer/common_prefix_length.hpp"

namespace reprise {
namespace {

constexpr std::string_view mark_opening = " <<the end of message ";
constexpr std::string_view mark_closing = ">>";

/// Appends a numbered marker to each message's content. Templates copy it, which shows where each message is
/// rendered.
Chat with_marks(Chat chat) {
  for (size_t index = 0; ChatMessage& message : chat.messages) {
    // Before the white space, which the template may trim.
    message.content.insert(message.content.find_last_not_of(" \t\r\n") + 1,
                           fmt::format("{}{}{}", mark_opening, index++, mark_closing));
  }
  return chat;
}

/// The number in the first mark that ends after `offset`.
std::optional<size_t> next_mark(std::string_view text, size_t offset) {
  constexpr size_t longest_mark = mark_opening.size() + 16;
  for (size_t at = text.find(mark_opening, offset - std::min(offset, longest_mark)); at != text.npos;
       at = text.find(mark_opening, at + 1)) {
    size_t index = 0;
    const auto number =
        std::from_chars(text.data() + at + mark_opening.size(), std::to_address(text.end()), index);
    if (number.ec == std::errc() && number.ptr + mark_closing.size() > text.data() + offset) return index;
  }
  return std::nullopt;
}

template <class Items>
std::optional<PrefixBreak> prefix_break_of(const Items& before, const Items& after) {
  const size_t shared = common_prefix_length(before, after);
  if (shared == std::min(before.size(), after.size())) return std::nullopt;
  const auto ending = std::span(before).last(std::min<size_t>(before.size(), tuning::prompt_ending_tokens));
  return break_in_raw_prompt(before.size(), ending, std::span(after), shared);
}

/// Decides whether two prompts are one conversation, where the model or the salt already keeps them from
/// sharing blocks.
PrefixBreak break_in_prompts(const Prompt& before, const Prompt& after) {
  if (before.index() != after.index()) return PrefixBreak::replacement;
  if (const auto* text = std::get_if<std::string>(&before))
    return prefix_break_of(*text, std::get<std::string>(after)).value_or(PrefixBreak::edit);
  if (const auto* chat = std::get_if<Chat>(&before)) return break_in_opening(*chat, std::get<Chat>(after));
  return PrefixBreak::replacement;
}

bool has_same_calls(const ChatMessage& one, const ChatMessage& other) {
  return are_identical({.tool_calls = one.tool_calls}, {.tool_calls = other.tool_calls});
}

}  // namespace

Comparison::Comparison(const CacheInputs& before, const CacheInputs& after, const TextModel* model)
    : before_(before), after_(after), model_(model) {
  if (before.model != after.model) {
    divergence_ = {break_in_prompts(before.prompt, after.prompt), MissReason::model_changed};
  } else if (before.cache_scope != after.cache_scope || before.cache_salt != after.cache_salt) {
    divergence_ = {break_in_prompts(before.prompt, after.prompt), MissReason::system_changed,
                   MissCause::cache_salt};
  } else {
    divergence_ = compare_prompts();
  }
}

std::optional<Divergence> Comparison::compare_prompts() {
  const auto* tokens_before = std::get_if<Tokens>(&before_.prompt);
  const auto* tokens_after = std::get_if<Tokens>(&after_.prompt);
  if (tokens_before != nullptr && tokens_after != nullptr) {
    const auto kind = prefix_break_of(*tokens_before, *tokens_after);
    return kind ? std::optional(Divergence{*kind}) : std::nullopt;
  }
  if (tokens_before != nullptr || tokens_after != nullptr) return Divergence{PrefixBreak::replacement};

  text_before_ = render(before_.prompt, before_.date);
  text_after_ = render(after_.prompt, after_.date);
  same_bytes_ = common_prefix_length(text_before(), text_after());
  if (same_bytes_ == std::min(text_before().size(), text_after().size())) return std::nullopt;
  const auto* chat_before = std::get_if<Chat>(&before_.prompt);
  const auto* chat_after = std::get_if<Chat>(&after_.prompt);
  if (chat_before != nullptr && chat_after != nullptr) return compare_chats(*chat_before, *chat_after);
  return Divergence{*prefix_break_of(text_before(), text_after()), MissReason::history_changed,
                    volatile_cause()};
}

std::optional<Divergence> Comparison::compare_chats(const Chat& before, const Chat& after) const {
  if (causes_divergence(&Chat::tools)) {
    return Divergence{
        break_in_opening(before, after), MissReason::tools_changed,
        are_the_same_tools(before.tools, after.tools) ? MissCause::tools_reordered : volatile_cause()};
  }
  const size_t index = locate(before, after);
  if (index == before.messages.size()) return std::nullopt;
  if (causes_divergence(&Chat::variables))
    return Divergence{break_in_opening(before, after), MissReason::system_changed,
                      MissCause::template_variables};
  // Some templates write today's date.
  if (before_.date != after_.date &&
      common_prefix_length(render(before, after_.date).text, text_after()) > same_bytes_)
    return Divergence{break_in_opening(before, after), MissReason::system_changed, MissCause::timestamp};
  return in_message(before, after, index);
}

Divergence Comparison::in_message(const Chat& before, const Chat& after, size_t index) const {
  const ChatMessage& was = before.messages[index];
  const bool is_opening = index < std::max(opening_messages(before), opening_messages(after));
  Divergence found{break_at(before, after, index),
                   is_opening ? MissReason::system_changed : MissReason::history_changed, volatile_cause()};
  if (index >= after.messages.size()) return found;

  const ChatMessage& is = after.messages[index];
  found.message = {static_cast<uint32_t>(index), is.role};
  if (completes_prefill(before, after, index)) {
    found.cause = was.reasoning.empty() ? MissCause::template_rewrite : MissCause::reasoning_dropped;
    return found;
  }
  if (was.role == is.role && was.content != is.content)
    found.message->byte = common_prefix_length(was.content, is.content);
  if (have_same_content(was, is) && !was.reasoning.empty() &&
      (is.reasoning.empty() || are_identical(was, is))) {
    found.cause = MissCause::reasoning_dropped;
  } else if (are_identical(was, is)) {
    found.cause = MissCause::template_rewrite;
  }
  return found;
}

size_t Comparison::locate(const Chat& before, const Chat& after) const {
  const std::string marked = render(with_marks(before), before_.date).text;
  const size_t offset = common_prefix_length(marked, render(with_marks(after), after_.date).text);
  const size_t index = std::min(next_mark(marked, offset).value_or(SIZE_MAX), before.messages.size());
  // A message's calls come after its content, and so after its mark.
  const bool is_in_calls = index > 0 && index <= after.messages.size() &&
                           !has_same_calls(before.messages[index - 1], after.messages[index - 1]);
  return is_in_calls ? index - 1 : index;
}

bool Comparison::causes_divergence(std::string Chat::* field) const {
  return std::get<Chat>(before_.prompt).*field != std::get<Chat>(after_.prompt).*field &&
         common_prefix_length(before_with_later(field), text_after()) > same_bytes_;
}

std::string Comparison::before_with_later(std::string Chat::* field) const {
  Chat changed = std::get<Chat>(before_.prompt);
  changed.*field = std::get<Chat>(after_.prompt).*field;
  return render(changed, before_.date).text;
}

MissCause Comparison::volatile_cause() const {
  const auto word = volatile_word_at(text_before(), text_after(), same_bytes_);
  return word ? word->cause : MissCause::none;
}

size_t Comparison::shareable_bytes() const {
  const bool is_reordered = divergence_ && divergence_->cause == MissCause::tools_reordered;
  return shared_bytes_but_for_volatile_words(is_reordered ? before_with_later(&Chat::tools) : text_before(),
                                             text_after());
}

Comparison::TokenCounts Comparison::count_tokens() const {
  const bool has_tokenizer = model_ != nullptr && model_->tokenizer;
  const auto tokens_of = [&](const CacheInputs& inputs) {
    if (const auto* tokens = std::get_if<Tokens>(&inputs.prompt)) return *tokens;
    if (!has_tokenizer) return approximate_tokens(render(inputs.prompt, inputs.date).text);
    const AddSpecialTokens add_special_tokens =
        std::holds_alternative<Chat>(inputs.prompt) ? AddSpecialTokens::no : AddSpecialTokens::yes;
    return model_->tokenizer->encode(render(inputs.prompt, inputs.date), add_special_tokens);
  };
  const Tokens before = tokens_of(before_);
  const Tokens after = tokens_of(after_);
  TokenCounts counts{static_cast<uint32_t>(before.size()), static_cast<uint32_t>(after.size())};
  if (divergence_ &&
      (divergence_->reason == MissReason::model_changed || divergence_->cause == MissCause::cache_salt))
    return counts;

  counts.shareable = counts.shared = common_prefix_length(before, after);
  if (text_after().empty()) return counts;
  const size_t lost_bytes = shareable_bytes() - same_bytes_;
  for (size_t bytes = 0; counts.shareable < after.size() && bytes < lost_bytes; ++counts.shareable)
    bytes += has_tokenizer ? model_->tokenizer->bytes(after[counts.shareable]).size()
                           : tuning::approximate_token_bytes;
  return counts;
}

PromptText Comparison::render(const Prompt& prompt, WallTime date) const {
  const auto* chat = std::get_if<Chat>(&prompt);
  return chat != nullptr ? render(*chat, date) : PromptText{std::get<std::string>(prompt)};
}

PromptText Comparison::render(const Chat& chat, WallTime date) const {
  if (model_ == nullptr || !model_->chat_template) return {approximate_render(chat)};
  return model_->chat_template->render(chat, date);
}

}  // namespace reprise
