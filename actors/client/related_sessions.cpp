#include "actors/client/related_sessions.hpp"

#include <algorithm>
#include <cctype>
#include <ranges>
#include <span>

namespace reprise {
namespace {

/// How much of a message is hashed.
constexpr size_t sample_bytes = 256;

/// Hashes a text's first words. It skips ASCII punctuation and any word that is not all lower case, since
/// those could be part of a timestamp or an id.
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

uint64_t head_hash(const Chat& chat, uint64_t seed) {
  // The size of the tools is the same in any order.
  seed = stable_hash(chat.tools.size(), seed);
  if (chat.messages.empty() || (!chat.tools.empty() && chat.messages.front().role != Role::system))
    return seed;
  return loose_hash(chat.messages.front().content, seed);
}

/// Hashes the start and the end of each of the last two messages.
uint64_t tail_hash(std::span<const ChatMessage> messages, uint64_t seed) {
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

/// The messages that preceded the chat's last assistant reply. Empty if it has no reply.
std::span<const ChatMessage> previous_call_messages(std::span<const ChatMessage> messages) {
  const auto drop_last_while = [&](bool is_reply) {
    while (!messages.empty() && (messages.back().role == Role::assistant) == is_reply)
      messages = messages.first(messages.size() - 1);
  };
  drop_last_while(false);
  drop_last_while(true);
  return messages;
}

}  // namespace

std::optional<Address> RelatedSessions::record(const Address& session, const Call& call) {
  if (std::holds_alternative<Tokens>(call.prompt) || call.prefetch_to) return std::nullopt;
  const uint64_t tenant = call.flow.tenant;
  const uint64_t seed = stable_hash(call.cache_salt);
  const auto* chat = std::get_if<Chat>(&call.prompt);
  Fingerprints fingerprints;
  fingerprints.head = {tenant, chat != nullptr ? head_hash(*chat, seed)
                                               : loose_hash(std::get<std::string>(call.prompt), seed)};
  fingerprints.tail =
      chat != nullptr ? Fingerprint{tenant, tail_hash(chat->messages, seed)} : fingerprints.head;

  std::optional<Address> related;
  if (!sessions_.contains(session)) {
    if (const auto previous =
            chat != nullptr ? previous_call_messages(chat->messages) : std::span<const ChatMessage>();
        !previous.empty())
      related = find({tenant, tail_hash(previous, seed)});
    if (!related) related = find(fingerprints.head);
    if (!related) related = find(fingerprints.tail);
  }
  forget(session);
  sessions_[session] = fingerprints;
  by_fingerprint_[fingerprints.head] = by_fingerprint_[fingerprints.tail] = session;
  return related;
}

void RelatedSessions::forget(const Address& session) {
  const auto known = sessions_.extract(session);
  if (!known) return;
  for (const Fingerprint& fingerprint : {known.mapped().head, known.mapped().tail}) {
    if (find(fingerprint) == session) by_fingerprint_.erase(fingerprint);
  }
}

std::optional<Address> RelatedSessions::find(const Fingerprint& fingerprint) const {
  const auto found = by_fingerprint_.find(fingerprint);
  return found == by_fingerprint_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace reprise
