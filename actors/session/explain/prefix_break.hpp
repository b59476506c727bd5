#pragma once

#include <algorithm>
#include <span>

#include "schema/chat.hpp"

namespace reprise {

/// The ways in which a prompt can fail to extend the previous one.
enum class PrefixBreak {
  /// The same conversation, in which something earlier has changed.
  edit,
  /// Another conversation, or a summary of this one.
  replacement,
  /// A new branch from a common history. Its tokens are new, so it is not a miss.
  fork,
};

/// Whether two messages match apart from their reasoning and ids, which clients drop or regenerate.
bool have_same_content(const ChatMessage& one, const ChatMessage& other);
bool are_identical(const ChatMessage& one, const ChatMessage& other);

/// Whether the message at `index` is one that `before` had the model continue, and `after` has it with more
/// text.
bool completes_prefill(const Chat& before, const Chat& after, size_t index);

/// How many system messages a chat begins with.
size_t opening_messages(const Chat& chat);
bool has_reply(const Chat& chat, size_t from = 0);

/// `index` is the first message that differs, or 0 if something before the messages does.
PrefixBreak break_at(const Chat& before, const Chat& after, size_t index);
/// For tools, or anything else that comes before the conversation.
PrefixBreak break_in_opening(const Chat& before, const Chat& after);

/// Whether `after` lacks the tool-call ids of the last reply in `before`. Unrelated agents often make the
/// same call, so equal text does not show that two sessions are one conversation.
bool made_other_calls(const Chat& before, const Chat& after);

/// Whether `after` is a fork if the two differ only in their last messages. It reads no others.
bool ends_like_a_fork(const Chat& before, const Chat& after);

/// Classifies the break between two text or token prompts. The earlier one had `before_size` items and ended
/// with `ending`.
template <class Item>
PrefixBreak break_in_raw_prompt(size_t before_size, std::span<const Item> ending, std::span<const Item> after,
                                size_t shared) {
  if (!std::ranges::search(after.subspan(shared), ending).empty()) return PrefixBreak::edit;
  return 2 * shared < before_size ? PrefixBreak::replacement : PrefixBreak::fork;
}

}  // namespace reprise
