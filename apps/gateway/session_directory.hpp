#pragma once

#include <list>
#include <map>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "schema/call.hpp"
#include "schema/time.hpp"

namespace reprise {

/// What tells one session's calls from another's.
struct SessionClues {
  /// With a `name`, that is the only mark. Without, there is a mark for each message, or each stretch of a
  /// bare prompt, which hashes it and all before it. `scope` keeps apart what must never share a session.
  SessionClues(const Prompt& prompt, std::string_view name, uint64_t scope);

  std::vector<uint64_t> marks;
  /// About what a session needs to remember this prompt.
  size_t memory_bytes = 0;
};

/// A gateway's sessions. A call belongs to the session whose whole last prompt it begins with.
///
/// A wrong guess, or a hash collision, costs only time: a session compares every prompt with its last.
class SessionDirectory {
 public:
  std::optional<Address> find(const SessionClues& clues) const;

  void begin_call(const Address& session, const SessionClues& clues);
  void end_call(const Address& session, Time now);
  void forget(const Address& session);

  /// Forgets and returns the idle sessions to close: the old, those past the limits, and those that no call
  /// could find.
  std::vector<Address> take_expired(Time now);

  size_t size() const { return sessions_.size(); }

 private:
  struct Entry {
    std::optional<uint64_t> mark;
    size_t memory_bytes = 0;
    size_t open_calls = 0;
    Time idle_since;
    /// Valid while it has no open calls.
    std::list<Address>::iterator place;
  };

  void unmark(const Address& session, Entry& entry);

  std::map<Address, Entry> sessions_;
  std::unordered_map<uint64_t, Address> by_mark_;
  /// The next to be closed first.
  std::list<Address> idle_;
  size_t memory_bytes_ = 0;
};

}  // namespace reprise
