#include "apps/gateway/sessions/session_directory.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "schema/error.hpp"
#include "schema/limits.hpp"

namespace reprise {
namespace {

constexpr size_t stretch_bytes = 256;

/// Hashes a prompt piece by piece.
class Marker {
 public:
  explicit Marker(uint64_t scope) : hash_(scope) {}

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
      marks.push_back(hash_);
    }
  }

  void operator()(std::string_view text) {
    bare_prompt = text;
    for (; text.size() >= stretch_bytes; text.remove_prefix(stretch_bytes)) {
      add(text.substr(0, stretch_bytes));
      marks.push_back(hash_);
    }
  }

  void operator()(const Tokens& tokens) {
    (*this)(std::string_view(reinterpret_cast<const char*>(tokens.data()), tokens.size() * sizeof(Token)));
  }

  std::vector<uint64_t> marks;
  std::string_view bare_prompt;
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

SessionClues::SessionClues(uint64_t tenant, const Prompt& prompt, std::string_view name, uint64_t scope)
    : tenant(tenant) {
  // A session keeps the messages, their rendered text, its tokens twice over, and their keys.
  constexpr size_t bytes_per_prompt_byte = 5;
  constexpr size_t empty_session_bytes = 8 << 10;
  Marker marker(scope);
  std::visit(marker, prompt);
  marks = name.empty() ? std::move(marker.marks) : std::vector{stable_hash(name, ~scope)};
  if (name.empty()) bare_prompt = marker.bare_prompt;
  memory_bytes = empty_session_bytes + marker.bytes * bytes_per_prompt_byte;
}

std::string_view SessionClues::after_mark(size_t index, size_t bytes) const {
  return std::string_view(bare_prompt)
      .substr(std::min((index + 1) * stretch_bytes, bare_prompt.size()), bytes);
}

std::optional<Address> SessionDirectory::find(const SessionClues& clues) const {
  const auto holding = holdings_.find(clues.tenant);
  if (holding == holdings_.end()) return std::nullopt;
  const auto& by_mark = holding->second.by_mark;
  for (size_t index = clues.marks.size(); index-- > 0;) {
    const uint64_t mark = clues.marks[index];
    for (size_t most_bytes = stretch_bytes; most_bytes > 0;) {
      // The next shorter tail that any session has after this mark.
      const auto shorter = std::make_reverse_iterator(by_mark.lower_bound({mark, most_bytes}));
      if (shorter == by_mark.rend() || shorter->first.mark != mark) break;
      most_bytes = shorter->first.tail_bytes;
      const auto found = by_mark.find({mark, most_bytes, stable_hash(clues.after_mark(index, most_bytes))});
      if (found != by_mark.end()) return found->second;
    }
  }
  return std::nullopt;
}

void SessionDirectory::begin_call(const Address& session, const SessionClues& clues) {
  const auto [found, is_new] = sessions_.try_emplace(session, Entry{.tenant = clues.tenant});
  Entry& entry = found->second;
  ensure(entry.tenant == clues.tenant, "a session has one tenant");
  Holding& holding = holdings_[entry.tenant];
  if (is_new) ++holding.sessions;
  if (entry.open_calls++ == 0 && !is_new) holding.idle.erase(entry.place);
  const size_t old_bytes = std::exchange(entry.memory_bytes, clues.memory_bytes);
  holding.memory_bytes += entry.memory_bytes - old_bytes;
  memory_bytes_ += entry.memory_bytes - old_bytes;
  unmark(session, entry);
  if (clues.marks.empty()) return;
  const std::string_view tail = clues.after_mark(clues.marks.size() - 1, stretch_bytes);
  entry.mark = {clues.marks.back(), tail.size(), stable_hash(tail)};
  holding.by_mark[*entry.mark] = session;
}

void SessionDirectory::end_call(const Address& session, Time now, bool was_refused) {
  const auto found = sessions_.find(session);
  if (found == sessions_.end()) return;
  Entry& entry = found->second;
  entry.has_been_served = entry.has_been_served || !was_refused;
  if (--entry.open_calls > 0) return;
  if (!entry.has_been_served) unmark(session, entry);
  std::list<Address>& idle = holdings_.at(entry.tenant).idle;
  entry.idle_since = now;
  entry.place = idle.insert(entry.mark ? idle.end() : idle.begin(), session);
}

void SessionDirectory::forget(const Address& session) {
  const auto node = sessions_.extract(session);
  if (!node) return;
  Entry& entry = node.mapped();
  unmark(node.key(), entry);
  Holding& holding = holdings_.at(entry.tenant);
  if (entry.open_calls == 0) holding.idle.erase(entry.place);
  holding.memory_bytes -= entry.memory_bytes;
  memory_bytes_ -= entry.memory_bytes;
  if (--holding.sessions == 0) holdings_.erase(entry.tenant);
}

std::vector<Address> SessionDirectory::take_expired(Time now) {
  std::vector<Address> expired;
  for (const Holding& holding : holdings_ | std::views::values) {
    for (const Address& session : holding.idle) {
      const Entry& entry = sessions_.at(session);
      if (entry.mark && now - entry.idle_since < limits::session_idle) break;
      expired.push_back(session);
    }
  }
  for (const Address& session : expired) forget(session);

  while (const auto session = next_to_give_way(&Holding::sessions, size(), limits::sessions).or_else([&] {
    return next_to_give_way(&Holding::memory_bytes, memory_bytes_, budget_bytes_);
  })) {
    expired.push_back(*session);
    forget(*session);
  }
  return expired;
}

/// A tenant within an equal share loses nothing, even while another's excess is busy and cannot be closed.
std::optional<Address> SessionDirectory::next_to_give_way(size_t Holding::* measure, size_t total,
                                                          size_t limit) const {
  if (total <= limit) return std::nullopt;
  std::optional<Address> oldest;
  size_t most = limit / holdings_.size();
  for (const Holding& holding : holdings_ | std::views::values) {
    if (holding.idle.empty() || holding.*measure <= most) continue;
    most = holding.*measure;
    oldest = holding.idle.front();
  }
  return oldest;
}

void SessionDirectory::unmark(const Address& session, Entry& entry) {
  auto& by_mark = holdings_.at(entry.tenant).by_mark;
  const auto found = entry.mark ? by_mark.find(*entry.mark) : by_mark.end();
  if (found != by_mark.end() && found->second == session) by_mark.erase(found);
  entry.mark.reset();
}

}  // namespace reprise
