#include "actors/session/explain/prefix_break.hpp"

#include <ranges>

namespace reprise {
namespace {

/// Leaves out a message that is to be continued, which is not yet a reply and will not come back as it is.
std::span<const ChatMessage> messages_from(const Chat& chat, size_t index) {
  std::span messages(chat.messages);
  if (chat.continue_final_message && !messages.empty()) messages = messages.first(messages.size() - 1);
  return messages.subspan(std::min(index, messages.size()));
}

/// Whether `later` contains the last reply of `earlier`. A reply is the best evidence, since users repeat
/// themselves and tool results get trimmed.
bool continues_history(std::span<const ChatMessage> earlier, std::span<const ChatMessage> later) {
  if (earlier.empty()) return false;
  const auto last_reply = std::ranges::find_last(earlier, Role::assistant, &ChatMessage::role);
  const ChatMessage& anchor = last_reply.empty() ? earlier.back() : last_reply.front();
  return std::ranges::any_of(later,
                             [&](const ChatMessage& other) { return have_same_content(anchor, other); });
}

/// Whether the common prefix and suffix cover most of the shorter text.
bool are_alike(std::string_view one, std::string_view other) {
  const auto head = std::ranges::mismatch(one, other).in1 - one.begin();
  const auto tail =
      std::ranges::mismatch(one.rbegin(), one.rend(), other.rbegin(), other.rend()).in1 - one.rbegin();
  return 2 * (head + tail) > std::min(std::ssize(one), std::ssize(other));
}

}  // namespace

bool have_same_content(const ChatMessage& one, const ChatMessage& other) {
  const auto is_same_call = [](const ToolCall& first, const ToolCall& second) {
    return first.name == second.name && first.arguments == second.arguments;
  };
  return one.role == other.role && one.content == other.content &&
         std::ranges::equal(one.tool_calls, other.tool_calls, is_same_call);
}

bool are_identical(const ChatMessage& one, const ChatMessage& other) {
  return have_same_content(one, other) && one.reasoning == other.reasoning && one.name == other.name &&
         one.tool_call_id == other.tool_call_id &&
         std::ranges::equal(one.tool_calls, other.tool_calls, {}, &ToolCall::id, &ToolCall::id);
}

bool completes_prefill(const Chat& before, const Chat& after, size_t index) {
  return before.continue_final_message && index + 1 == before.messages.size() &&
         index < after.messages.size() && after.messages[index].role == Role::assistant &&
         after.messages[index].content.starts_with(before.messages[index].content);
}

size_t opening_messages(const Chat& chat) {
  const auto is_turn = [](const ChatMessage& message) { return message.role != Role::system; };
  return std::ranges::find_if(chat.messages, is_turn) - chat.messages.begin();
}

bool has_reply(const Chat& chat, size_t from) {
  return std::ranges::contains(messages_from(chat, from), Role::assistant, &ChatMessage::role);
}

PrefixBreak break_in_opening(const Chat& before, const Chat& after) {
  return continues_history(messages_from(before, opening_messages(before)), after.messages)
             ? PrefixBreak::edit
             : PrefixBreak::replacement;
}

PrefixBreak break_at(const Chat& before, const Chat& after, size_t index) {
  const size_t first_turn = std::max(opening_messages(before), opening_messages(after));
  if (index < first_turn) return break_in_opening(before, after);
  if (index >= before.messages.size() || index >= after.messages.size()) return PrefixBreak::fork;

  const ChatMessage& was = before.messages[index];
  const ChatMessage& is = after.messages[index];
  if (have_same_content(was, is) || completes_prefill(before, after, index) ||
      continues_history(messages_from(before, index + 1), messages_from(after, index)))
    return PrefixBreak::edit;
  const bool is_same_result = was.role == Role::tool && is.role == Role::tool && !was.tool_call_id.empty() &&
                              was.tool_call_id == is.tool_call_id;
  if (is_same_result && has_reply(after, index)) return PrefixBreak::edit;  // It has been trimmed since.
  if (has_reply(before, index)) {
    const bool loses_a_reply = was.role == Role::assistant && is.role != Role::assistant;
    return index == first_turn || loses_a_reply ? PrefixBreak::replacement : PrefixBreak::fork;
  }
  // An answered message that changed only slightly is an edit.
  return has_reply(after, index) && are_alike(was.content, is.content) ? PrefixBreak::edit
                                                                       : PrefixBreak::fork;
}

bool made_other_calls(const Chat& before, const Chat& after) {
  const auto last_reply =
      std::ranges::find_last(messages_from(before, 0), Role::assistant, &ChatMessage::role);
  if (last_reply.empty() || last_reply.front().tool_calls.empty()) return false;
  return std::ranges::none_of(after.messages, [&](const ChatMessage& message) {
    return std::ranges::equal(message.tool_calls, last_reply.front().tool_calls, {}, &ToolCall::id,
                              &ToolCall::id);
  });
}

bool ends_like_a_fork(const Chat& before, const Chat& after) {
  size_t index = std::min(before.messages.size(), after.messages.size());
  while (index > 0 && !are_identical(before.messages[index - 1], after.messages[index - 1])) --index;
  return index < before.messages.size() && break_at(before, after, index) == PrefixBreak::fork;
}

}  // namespace reprise
