#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "apps/gateway/api/reprise_object.hpp"
#include "apps/gateway/usage/call_report.hpp"
#include "apps/gateway/usage/cost.hpp"
#include "apps/gateway/usage/tenant_records.hpp"
#include "schema/limits.hpp"
#include "schema/time.hpp"

namespace reprise {

/// What is kept of a name that a client chose. It is short, and valid UTF-8.
std::string kept_name(std::string_view name);

struct CallAccount {
  size_t heap_bytes() const;

  uint64_t task = 0;
  std::string model;
  Date began;
  CallStatus status = CallStatus::running;
  std::string error_code;
  double seconds = 0;
  /// Of a call that did not complete, what it had taken by its last token.
  std::optional<Usage> usage;
  /// Where the message of its miss is in the request's body.
  std::string place;
};

/// One flow: a session and its sub-agents.
struct TaskAccount {
  size_t heap_bytes() const { return name.capacity(); }

  uint64_t id = 0;
  /// Empty if the session was inferred.
  std::string name;
  Date began;
  Date last_began;
  uint64_t calls = 0;
  /// Failed or cancelled.
  uint64_t unfinished_calls = 0;
  Cost cost;
  /// Replies' ids.
  CallId last_call{};
  std::optional<CallId> last_miss;
};

/// A gateway's records of its calls, and their sums for each task. They hold no text of a prompt or a reply.
class UsageLog {
 public:
  explicit UsageLog(Prices prices) : prices_(std::move(prices)) {}

  /// A call is known to its user by the reply that it is part of, which has one for each prompt.
  struct Opening {
    CallId reply{};
    size_t index = 0;
    Flow flow;
    /// As `kept_name` gives it.
    std::string task_name;
    std::string model;
    Places places;
    Date date;
  };

  void open(CallId call, Opening opening);
  /// Comes once at most: before `close` for a call that completes, and before or after it for any other.
  void charge(CallId call, Usage usage);
  void close(CallId call, CallStatus status, double seconds, std::string_view error_code = {});

  /// Empty if the tenant has had no such reply, or its records have been dropped.
  std::vector<const CallAccount*> calls_of(uint64_t tenant, CallId reply) const;
  const TaskAccount* task(uint64_t tenant, uint64_t id) const { return tasks_.find(tenant, id); }
  const TaskAccount* task_named(uint64_t tenant, std::string_view name) const;
  /// The latest first.
  std::vector<const TaskAccount*> tasks_of(uint64_t tenant) const;
  const Prices& prices() const { return prices_; }

 private:
  void update_call(const Opening& opening, std::invocable<CallAccount&> auto change);
  void update_task(const Opening& opening, std::invocable<TaskAccount&> auto change);

  Prices prices_;
  TenantRecords<std::pair<CallId, size_t>, CallAccount> calls_{limits::call_record_bytes};
  TenantRecords<uint64_t, TaskAccount> tasks_{limits::task_record_bytes};
  /// The calls that run, and the latest of those that did not complete, whose charges may be on their way.
  std::map<CallId, Opening> openings_;
  std::deque<CallId> unfinished_;
};

}  // namespace reprise
