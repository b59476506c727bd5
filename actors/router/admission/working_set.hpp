#pragma once

#include <map>
#include <optional>
#include <unordered_map>

#include "schema/ids.hpp"
#include "schema/time.hpp"

namespace reprise {

/// The sessions that a router has seen, and those of them that the cache is to keep warm: the members. With
/// more members than it holds, every one of them would miss.
///
/// A session can join only when it comes back, since a first call may be the only one.
class WorkingSet {
 public:
  bool has_run(const Address& session) const { return sessions_.contains(session); }
  bool is_member(const Address& session) const {
    return has_run(session) && sessions_.at(session).own_tokens > 0;
  }

  /// Where a session ran last, and how many of its leading tokens are not its own.
  struct Home {
    Address worker;
    uint32_t shared_tokens = 0;
  };
  std::optional<Home> home_of(const Address& session) const;

  /// Says whether the session would fit, and makes it a member if it has run. `new_tokens` are those of its
  /// `tokens` that are cached nowhere. A tenant that is within its share always fits, so one tenant's crowd
  /// keeps no other's out.
  bool try_to_admit(const Address& session, const Flow& flow, uint32_t tokens, uint32_t new_tokens,
                    uint64_t capacity_tokens);
  /// Makes a session that has run a member of this size, whether it fits or not.
  void keep(const Address& session, uint32_t tokens);

  void begin_job(const Address& session, const Flow& flow, const Address& worker, uint32_t cached_tokens);
  void end_job(const Address& session, Time now);
  void forget(const Address& session);

  /// Drops the sessions that have been away too long, and counts the rest by the worker that they last used.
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
    Time paused;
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
