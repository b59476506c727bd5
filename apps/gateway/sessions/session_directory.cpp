#include "apps/gateway/sessions/session_directory.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "schema/error.hpp"
#include "schema/limits.hpp"

namespace reprise {
namespace {

constexpr size_t chunk_bytes = 256;

/// Computes the chained hashes of a prompt's prefixes, and estimates its bytes.
class PrefixHasher {
 public:
  explicit PrefixHasher(uint64_t scope) : hash_(scope) {}

  void operator()(const Chat& chat) {
    bytes += chat.tools.size() + chat.variables.size();
    for (const ChatMessage& message : chat.messages) {
      hash_ = stable_hash(std::to_underlying(message.role), hash_);
      add(message.content);
      bytes += message.name.size() + message.reasoning.size() + message.tool_call_id.size() + framing_bytes;
      for (const ToolCall& call : message.tool_calls) {
        add(call.arguments);
        bytes += call.id.size() + call.name.size() + framing_bytes;
      }
      for (const Attachment& attachment : message.attachments) bytes += attachment.part.size();
      prefix_hashes.push_back(hash_);
    }
    // The next prompt will have more of the final message.
    if (chat.continue_final_message && prefix_hashes.size() > 1) prefix_hashes.pop_back();
  }

  void operator()(std::string_view text) {
    raw_prompt = text;
    for (; text.size() >= chunk_bytes; text.remove_prefix(chunk_bytes)) {
      add(text.substr(0, chunk_bytes));
      prefix_hashes.push_back(hash_);
    }
  }

  void operator()(const Tokens& tokens) {
    (*this)(std::string_view(reinterpret_cast<const char*>(tokens.data()), tokens.size() * sizeof(Token)));
  }

  std::vector<uint64_t> prefix_hashes;
  std::string_view raw_prompt;
  size_t bytes = 0;

 private:
  /// About what a template writes around a message or a call.
  static constexpr size_t framing_bytes = 48;

  void add(std::string_view text) {
    hash_ = stable_hash(text, hash_);
    bytes += text.size();
  }

  uint64_t hash_;
};

}  // namespace

SessionFingerprint::SessionFingerprint(uint64_t tenant, const Prompt& prompt, std::string_view name,
                                       uint64_t scope)
    : tenant(tenant) {
  // A session keeps the messages, their rendered text, its tokens twice over, and their keys.
  constexpr size_t bytes_per_prompt_byte = 5;
  constexpr size_t empty_session_bytes = 8 << 10;
  PrefixHasher hasher(scope);
  std::visit(hasher, prompt);
  prefix_hashes = name.empty() ? std::move(hasher.prefix_hashes) : std::vector{stable_hash(name, ~scope)};
  if (name.empty()) raw_prompt = hasher.raw_prompt;
  memory_bytes = empty_session_bytes + hasher.bytes * bytes_per_prompt_byte;
}

std::string_view SessionFingerprint::tail_after(size_t index, size_t bytes) const {
  return std::string_view(raw_prompt).substr(std::min((index + 1) * chunk_bytes, raw_prompt.size()), bytes);
}

std::optional<Address> SessionDirectory::find(const SessionFingerprint& fingerprint) const {
  const auto state = tenants_.find(fingerprint.tenant);
  if (state == tenants_.end()) return std::nullopt;
  const auto& by_prompt_end = state->second.by_prompt_end;
  for (size_t index = fingerprint.prefix_hashes.size(); index-- > 0;) {
    const uint64_t prefix_hash = fingerprint.prefix_hashes[index];
    for (size_t max_bytes = chunk_bytes; max_bytes > 0;) {
      // The next shorter tail that any session has after this prefix hash.
      const auto shorter = std::make_reverse_iterator(by_prompt_end.lower_bound({prefix_hash, max_bytes}));
      if (shorter == by_prompt_end.rend() || shorter->first.prefix_hash != prefix_hash) break;
      max_bytes = shorter->first.tail_bytes;
      const auto found =
          by_prompt_end.find({prefix_hash, max_bytes, stable_hash(fingerprint.tail_after(index, max_bytes))});
      if (found != by_prompt_end.end()) return found->second;
    }
  }
  return std::nullopt;
}

void SessionDirectory::begin_call(const Address& session, const SessionFingerprint& fingerprint) {
  const auto [found, is_new] = sessions_.try_emplace(session, Entry{.tenant = fingerprint.tenant});
  Entry& entry = found->second;
  ensure(entry.tenant == fingerprint.tenant, "a session has one tenant");
  TenantState& state = tenants_[entry.tenant];
  if (is_new) ++state.sessions;
  if (entry.open_calls++ == 0 && !is_new) state.idle.erase(entry.idle_position);
  const size_t old_bytes = std::exchange(entry.memory_bytes, fingerprint.memory_bytes);
  state.memory_bytes += entry.memory_bytes - old_bytes;
  memory_bytes_ += entry.memory_bytes - old_bytes;
  unindex(session, entry);
  if (fingerprint.prefix_hashes.empty()) return;
  const std::string_view tail = fingerprint.tail_after(fingerprint.prefix_hashes.size() - 1, chunk_bytes);
  entry.prompt_end = {fingerprint.prefix_hashes.back(), tail.size(), stable_hash(tail)};
  state.by_prompt_end[*entry.prompt_end] = session;
}

void SessionDirectory::end_call(const Address& session, Time now, bool was_refused) {
  const auto found = sessions_.find(session);
  if (found == sessions_.end()) return;
  Entry& entry = found->second;
  entry.has_been_served = entry.has_been_served || !was_refused;
  if (--entry.open_calls > 0) return;
  if (!entry.has_been_served) unindex(session, entry);
  std::list<Address>& idle = tenants_.at(entry.tenant).idle;
  entry.idle_since = now;
  entry.idle_position = idle.insert(entry.prompt_end ? idle.end() : idle.begin(), session);
}

void SessionDirectory::forget(const Address& session) {
  const auto node = sessions_.extract(session);
  if (!node) return;
  Entry& entry = node.mapped();
  unindex(node.key(), entry);
  TenantState& state = tenants_.at(entry.tenant);
  if (entry.open_calls == 0) state.idle.erase(entry.idle_position);
  state.memory_bytes -= entry.memory_bytes;
  memory_bytes_ -= entry.memory_bytes;
  if (--state.sessions == 0) tenants_.erase(entry.tenant);
}

std::vector<Address> SessionDirectory::take_expired(Time now) {
  std::vector<Address> expired;
  for (const TenantState& state : tenants_ | std::views::values) {
    for (const Address& session : state.idle) {
      const Entry& entry = sessions_.at(session);
      if (entry.prompt_end && now - entry.idle_since < limits::session_idle) break;
      expired.push_back(session);
    }
  }
  for (const Address& session : expired) forget(session);

  while (const auto session = next_to_evict(&TenantState::sessions, size(), limits::sessions).or_else([&] {
    return next_to_evict(&TenantState::memory_bytes, memory_bytes_, budget_bytes_);
  })) {
    expired.push_back(*session);
    forget(*session);
  }
  return expired;
}

/// Evicts nothing from a tenant that is within an equal share, even if another's excess is busy and cannot be
/// closed.
std::optional<Address> SessionDirectory::next_to_evict(size_t TenantState::* measure, size_t total,
                                                       size_t limit) const {
  if (total <= limit) return std::nullopt;
  std::optional<Address> oldest;
  size_t largest = limit / tenants_.size();
  for (const TenantState& state : tenants_ | std::views::values) {
    if (state.idle.empty() || state.*measure <= largest) continue;
    largest = state.*measure;
    oldest = state.idle.front();
  }
  return oldest;
}

void SessionDirectory::unindex(const Address& session, Entry& entry) {
  auto& by_prompt_end = tenants_.at(entry.tenant).by_prompt_end;
  const auto found = entry.prompt_end ? by_prompt_end.find(*entry.prompt_end) : by_prompt_end.end();
  if (found != by_prompt_end.end() && found->second == session) by_prompt_end.erase(found);
  entry.prompt_end.reset();
}

}  // namespace reprise
