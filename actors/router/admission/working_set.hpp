#pragma once

#include <map>
#include <optional>
#include <unordered_map>

#include "schema/ids.hpp"
#include "schema/time.hpp"

namespace reprise {

/// Tracks the sessions that a router has seen, and admits as members only as many as the cache can hold. With
/// more, the cache would thrash and every one of them would miss.
///
/// A session can join only on its second call, since a first call may be the only one.
class WorkingSet {
 public:
  bool has_run(const Address& session) const { return sessions_.contains(session); }
  bool is_member(const Address& session) const {
    return has_run(session) && sessions_.at(session).own_tokens > 0;
  }

  /// The worker that a session last ran on, and how many of its leading tokens it shares with others.
  struct Placement {
    Address worker;
    uint32_t shared_tokens = 0;
  };
  std::optional<Placement> last_placement(const Address& session) const;

  /// Says whether the session would fit, and makes it a member if it has run. `new_tokens` are those of its
  /// `tokens` that are cached nowhere. A tenant that is within its share always fits, so one tenant's
  /// sessions cannot keep another's out.
  bool try_to_admit(const Address& session, const Flow& flow, uint32_t tokens, uint32_t new_tokens,
                    uint64_t capacity_tokens);
  /// Makes a session that has run a member of this size, whether it fits or not.
  void keep(const Address& session, uint32_t tokens);

  void begin_job(const Address& session, const Flow& flow, const Address& worker, uint32_t cached_tokens);
  void end_job(const Address& session, Time now);
  void forget(const Address& session);

  /// Drops the sessions that have been idle too long, and counts the rest by the worker that they last used.
  std::map<Address, uint32_t> sweep(Time now);

 private:
  struct Session {
    uint32_t size_at(uint32_t tokens) const { return tokens > shared_tokens ? tokens - shared_tokens : 1; }

    Flow flow;
    /// What its first call found cached, and so has in common with others.
    uint32_t shared_tokens = 0;
    /// What it adds to the working set.
    uint32_t own_tokens = 0;
    Address worker;
    uint32_t jobs = 0;
    uint32_t open_jobs = 0;
    Time idle_since;
  };

  struct Tenant {
    double weight = 1;
    uint64_t tokens = 0;
  };

  bool has_room(uint64_t tenant, uint32_t tokens, uint64_t capacity_tokens) const;
  void resize(Session& session, uint32_t own_tokens);

  std::unordered_map<Address, Session> sessions_;
  /// Those that have members.
  std::map<uint64_t, Tenant> tenants_;
  uint64_t tokens_ = 0;
};

}  // namespace reprise
