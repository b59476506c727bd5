#pragma once

#include <list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "apps/gateway/tuning.hpp"
#include "schema/call.hpp"
#include "schema/time.hpp"

namespace reprise {

/// What tells one session's calls from another's.
struct SessionClues {
  /// With a `name`, that is the only mark. Without, there is a mark for each message, or each stretch of a
  /// bare prompt, which hashes it and all before it. `scope` keeps apart what should not share a session.
  SessionClues(uint64_t tenant, const Prompt& prompt, std::string_view name, uint64_t scope);

  /// Up to `bytes` of a bare prompt, from the end of the stretch at `index`.
  std::string_view after_mark(size_t index, size_t bytes) const;

  uint64_t tenant;
  std::vector<uint64_t> marks;
  std::string bare_prompt;
  /// About what a session needs to remember this prompt.
  size_t memory_bytes = 0;
};

/// A gateway's sessions. A call belongs to the session whose whole last prompt it begins with.
///
/// A wrong guess, or a hash collision, costs only time: a session compares every prompt with its last. Marks
/// are not cryptographic, so each tenant has its own, and no collision leads to another tenant's session.
class SessionDirectory {
 public:
  explicit SessionDirectory(size_t budget_bytes = tuning::session_bytes) : budget_bytes_(budget_bytes) {}

  std::optional<Address> find(const SessionClues& clues) const;

  void begin_call(const Address& session, const SessionClues& clues);
  /// A session that has had nothing but refusals is not kept, or an overload would fill the directory.
  void end_call(const Address& session, Time now, bool was_refused = false);
  /// No later call will find this session, so it is closed once it is idle.
  void retire(const Address& session) { unmark(session, sessions_.at(session)); }
  void forget(const Address& session);

  /// Forgets and returns the idle sessions to close: the old, those that no call could find, and past the
  /// limits those of the tenant that holds the most.
  std::vector<Address> take_expired(Time now);

  size_t size() const { return sessions_.size(); }

 private:
  /// Where a session's last prompt ends: its last mark, and what a bare prompt has after that.
  struct End {
    uint64_t mark = 0;
    size_t tail_bytes = 0;
    uint64_t tail_hash = 0;

    auto operator<=>(const End&) const = default;
  };

  struct Entry {
    uint64_t tenant = 0;
    std::optional<End> mark;
    size_t memory_bytes = 0;
    size_t open_calls = 0;
    bool has_been_served = false;
    Time idle_since;
    /// Valid while it has no open calls.
    std::list<Address>::iterator place;
  };

  /// One tenant's sessions. It lasts as long as there are any.
  struct Holding {
    /// Ordered, since a tenant could choose marks that fall in one bucket of a hash table.
    std::map<End, Address> by_mark;
    /// The next to be closed first.
    std::list<Address> idle;
    size_t sessions = 0;
    size_t memory_bytes = 0;
  };

  void unmark(const Address& session, Entry& entry);
  std::optional<Address> next_to_give_way(size_t Holding::* measure, size_t total, size_t limit) const;

  size_t budget_bytes_;
  std::map<Address, Entry> sessions_;
  std::map<uint64_t, Holding> holdings_;
  size_t memory_bytes_ = 0;
};

}  // namespace reprise
