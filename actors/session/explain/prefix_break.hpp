#pragma once

#include <algorithm>
#include <span>

#include "schema/chat.hpp"

namespace reprise {

/// What it means that a prompt does not begin with the one before it.
enum class PrefixBreak {
  /// The same conversation, in which something earlier has changed.
  edit,
  /// Another conversation, or a summary of this one.
  replacement,
  /// Another way on from a common history. What it computes is new, so nothing is lost.
  fork,
};

/// Whether the two agree in all but their reasoning and ids, which clients drop and make up.
bool have_same_content(const ChatMessage& one, const ChatMessage& other);
bool are_identical(const ChatMessage& one, const ChatMessage& other);

/// How many system messages a chat begins with.
size_t opening_messages(const Chat& chat);
bool has_reply(const Chat& chat, size_t from = 0);

/// `index` is the first message that differs, or 0 if something before the messages does.
PrefixBreak break_at(const Chat& before, const Chat& after, size_t index);
/// For tools, or anything else that comes before the conversation.
PrefixBreak break_in_opening(const Chat& before, const Chat& after);

/// Whether `after` lacks the ids of the calls in the last reply of `before`. Unrelated agents often make the
/// same call, so between sessions the words alone prove nothing.
bool made_other_calls(const Chat& before, const Chat& after);

/// Whether `after` is a fork if the two differ only in their last messages. It reads no others.
bool ends_like_a_fork(const Chat& before, const Chat& after);

/// For bare prompts, of bytes or of tokens. The earlier one had `before_size` of them and ended with
/// `ending`.
template <class Item>
PrefixBreak break_in_raw_prompt(size_t before_size, std::span<const Item> ending, std::span<const Item> after,
                                size_t shared) {
  if (!std::ranges::search(after.subspan(shared), ending).empty()) return PrefixBreak::edit;
  return 2 * shared < before_size ? PrefixBreak::replacement : PrefixBreak::fork;
}

}  // namespace reprise
