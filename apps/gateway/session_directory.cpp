#include "apps/gateway/session_directory.hpp"

#include <ranges>
#include <utility>

#include "schema/limits.hpp"

namespace reprise {
namespace {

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
      marks.push_back(hash_);
    }
  }

  void operator()(std::string_view text) {
    constexpr size_t stretch_bytes = 256;
    for (; text.size() >= stretch_bytes; text.remove_prefix(stretch_bytes)) {
      add(text.substr(0, stretch_bytes));
      marks.push_back(hash_);
    }
  }

  void operator()(const Tokens& tokens) {
    (*this)(std::string_view(reinterpret_cast<const char*>(tokens.data()), tokens.size() * sizeof(Token)));
  }

  std::vector<uint64_t> marks;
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

SessionClues::SessionClues(const Prompt& prompt, std::string_view name, uint64_t scope) {
  // A session keeps the text, its tokens twice over, and their keys.
  constexpr size_t bytes_per_prompt_byte = 4;
  constexpr size_t empty_session_bytes = 8 << 10;
  Marker marker(scope);
  std::visit(marker, prompt);
  marks = name.empty() ? std::move(marker.marks) : std::vector{stable_hash(name, ~scope)};
  memory_bytes = empty_session_bytes + marker.bytes * bytes_per_prompt_byte;
}

std::optional<Address> SessionDirectory::find(const SessionClues& clues) const {
  for (const uint64_t mark : clues.marks | std::views::reverse) {
    if (const auto found = by_mark_.find(mark); found != by_mark_.end()) return found->second;
  }
  return std::nullopt;
}

void SessionDirectory::begin_call(const Address& session, const SessionClues& clues) {
  const auto [found, is_new] = sessions_.try_emplace(session);
  Entry& entry = found->second;
  if (entry.open_calls++ == 0 && !is_new) idle_.erase(entry.place);
  memory_bytes_ += clues.memory_bytes - std::exchange(entry.memory_bytes, clues.memory_bytes);
  unmark(session, entry);
  if (clues.marks.empty()) return;
  entry.mark = clues.marks.back();
  by_mark_[*entry.mark] = session;
}

void SessionDirectory::end_call(const Address& session, Time now) {
  const auto found = sessions_.find(session);
  if (found == sessions_.end() || --found->second.open_calls > 0) return;
  Entry& entry = found->second;
  entry.idle_since = now;
  entry.place = idle_.insert(entry.mark ? idle_.end() : idle_.begin(), session);
}

void SessionDirectory::forget(const Address& session) {
  const auto node = sessions_.extract(session);
  if (!node) return;
  Entry& entry = node.mapped();
  if (entry.open_calls == 0) idle_.erase(entry.place);
  memory_bytes_ -= entry.memory_bytes;
  unmark(node.key(), entry);
}

std::vector<Address> SessionDirectory::take_expired(Time now) {
  std::vector<Address> expired;
  while (!idle_.empty()) {
    const Entry& oldest = sessions_.at(idle_.front());
    const bool crowded = sessions_.size() > limits::sessions || memory_bytes_ > limits::session_bytes;
    if (oldest.mark && !crowded && now - oldest.idle_since < limits::session_idle) break;
    expired.push_back(idle_.front());
    forget(expired.back());
  }
  return expired;
}

void SessionDirectory::unmark(const Address& session, Entry& entry) {
  const auto found = entry.mark ? by_mark_.find(*entry.mark) : by_mark_.end();
  if (found != by_mark_.end() && found->second == session) by_mark_.erase(found);
  entry.mark.reset();
}

}  // namespace reprise
