#include "actors/client/related_sessions.hpp"

#include <algorithm>
#include <cctype>
#include <ranges>
#include <span>

namespace reprise {
namespace {

/// What is read of a message to find the session that a call resembles.
constexpr size_t kinship_sample_bytes = 256;

constexpr size_t sample_bytes = kinship_sample_bytes;

/// Hashes a text's first words, but for those that could be part of a timestamp or an id: it takes only words
/// in lower case, and no ASCII punctuation.
uint64_t loose_hash(std::string_view text, uint64_t seed) {
  const auto is_in_word = [](unsigned char byte) {
    return std::isalnum(byte) != 0 || byte == '-' || byte == '_';
  };
  const auto is_lower_case = [](unsigned char byte) { return std::islower(byte) != 0; };
  std::string kept;
  text = text.substr(0, 4 * sample_bytes);
  while (!text.empty() && kept.size() < sample_bytes / 4) {
    const std::string_view word(text.begin(), std::ranges::find_if_not(text, is_in_word));
    if (std::ranges::all_of(word, is_lower_case)) kept += word;
    if (word.empty() && static_cast<unsigned char>(text.front()) >= 0x80) kept += text.front();
    text.remove_prefix(std::max<size_t>(word.size(), 1));
  }
  return stable_hash(kept, seed);
}

uint64_t opening_hash(const Chat& chat, uint64_t seed) {
  // The size of the tools is the same in any order.
  seed = stable_hash(chat.tools.size(), seed);
  if (chat.messages.empty() || (!chat.tools.empty() && chat.messages.front().role != Role::system))
    return seed;
  return loose_hash(chat.messages.front().content, seed);
}

/// Hashes both ends of each of the last two turns.
uint64_t ending_hash(std::span<const ChatMessage> messages, uint64_t seed) {
  uint64_t hash = ~seed;
  for (const ChatMessage& message : messages | std::views::reverse | std::views::take(2)) {
    if (message.role == Role::system) continue;
    const std::string_view text = message.content;
    hash = stable_hash(text.substr(0, sample_bytes), stable_hash(text.size(), hash));
    hash = stable_hash(text.substr(text.size() - std::min(text.size(), sample_bytes)), hash);
    hash = stable_hash(message.tool_call_id.substr(0, sample_bytes), hash);
  }
  return hash;
}

/// The messages of the call that the chat's last reply answered. Empty if it has no reply.
std::span<const ChatMessage> last_question(std::span<const ChatMessage> messages) {
  const auto drop_last_while = [&](bool is_reply) {
    while (!messages.empty() && (messages.back().role == Role::assistant) == is_reply)
      messages = messages.first(messages.size() - 1);
  };
  drop_last_while(false);
  drop_last_while(true);
  return messages;
}

}  // namespace

std::optional<Address> RelatedSessions::note(const Address& session, const Call& call) {
  if (std::holds_alternative<Tokens>(call.prompt) || call.prefetch_to) return std::nullopt;
  const uint64_t tenant = call.flow.tenant;
  const uint64_t seed = stable_hash(call.cache_salt);
  const auto* chat = std::get_if<Chat>(&call.prompt);
  Signs signs;
  signs.opening = {tenant, chat != nullptr ? opening_hash(*chat, seed)
                                           : loose_hash(std::get<std::string>(call.prompt), seed)};
  signs.ending = chat != nullptr ? Sign{tenant, ending_hash(chat->messages, seed)} : signs.opening;

  std::optional<Address> relative;
  if (!sessions_.contains(session)) {
    if (const auto question =
            chat != nullptr ? last_question(chat->messages) : std::span<const ChatMessage>();
        !question.empty())
      relative = find({tenant, ending_hash(question, seed)});
    if (!relative) relative = find(signs.opening);
    if (!relative) relative = find(signs.ending);
  }
  forget(session);
  sessions_[session] = signs;
  by_sign_[signs.opening] = by_sign_[signs.ending] = session;
  return relative;
}

void RelatedSessions::forget(const Address& session) {
  const auto known = sessions_.extract(session);
  if (!known) return;
  for (const Sign& sign : {known.mapped().opening, known.mapped().ending}) {
    if (find(sign) == session) by_sign_.erase(sign);
  }
}

std::optional<Address> RelatedSessions::find(const Sign& sign) const {
  const auto found = by_sign_.find(sign);
  return found == by_sign_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace reprise
