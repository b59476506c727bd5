#pragma once

#include <map>
#include <unordered_map>

#include "schema/ids.hpp"
#include "schema/time.hpp"

namespace reprise {

/// The sessions that are running or expected back, and how much of the cache they need to stay warm. Letting
/// in more than it holds would make every one of them miss.
class WorkingSet {
 public:
  bool knows(const Address& session) const { return sessions_.contains(session); }
  bool has_run(const Address& session) const { return knows(session) && sessions_.at(session).jobs > 0; }

  /// Whether a new session of so many tokens of its own fits. A tenant that is within its share always does,
  /// so one tenant's crowd keeps no other's out.
  bool has_room(const Flow& flow, uint32_t tokens, uint64_t capacity_tokens) const;

  /// Adds a session, unless it is known. It has `shared_tokens` in common with others.
  void admit(const Address& session, const Flow& flow, uint32_t tokens, uint32_t shared_tokens, Time now);
  /// `will_return` is false for what looks like a one-shot call, whose tokens need no keeping.
  void begin_job(const Address& session, const Address& worker, uint32_t tokens, bool will_return);
  void end_job(const Address& session, Time now);
  void forget(const Address& session);

  /// Drops the sessions that have been away too long, and counts the rest by the worker that they last used.
  std::map<Address, uint32_t> sweep(Time now);

 private:
  struct Session {
    Flow flow;
    Address worker;
    uint32_t shared_tokens = 0;
    /// What it adds to the working set.
    uint32_t own_tokens = 0;
    uint32_t jobs = 0;
    uint32_t open_jobs = 0;
    Time paused;
  };

  struct Tenant {
    double weight = 1;
    uint64_t tokens = 0;
  };

  void resize(Session& session, uint32_t own_tokens);

  std::unordered_map<Address, Session> sessions_;
  std::map<uint64_t, Tenant> tenants_;
  uint64_t tokens_ = 0;
};

}  // namespace reprise
