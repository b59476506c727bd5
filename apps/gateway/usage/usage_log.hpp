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

/// Cuts a name that a client chose to a bounded length of valid UTF-8.
std::string display_name(std::string_view name);

/// The usage log's record of one call.
struct CallUsage {
  size_t heap_bytes() const;

  uint64_t task = 0;
  std::string model;
  WallTime began;
  CallStatus status = CallStatus::running;
  std::string error_code;
  double seconds = 0;
  /// For a call that did not complete, its usage up to its last token.
  std::optional<Usage> usage;
  /// The path in the request's body of the message that caused its miss.
  std::string place;
};

/// The usage log's record of one task: a session and its sub-agents.
struct TaskUsage {
  size_t heap_bytes() const { return name.capacity(); }

  uint64_t id = 0;
  /// Empty if the session was inferred.
  std::string name;
  WallTime began;
  WallTime last_began;
  uint64_t calls = 0;
  /// Failed or cancelled.
  uint64_t unfinished_calls = 0;
  Cost cost;
  /// These two are ids of HTTP replies.
  CallId last_call{};
  std::optional<CallId> last_miss;
};

/// A bounded log of one gateway's calls and of their sums for each task, which `reprise explain` reads. It
/// holds no prompt or reply text.
class UsageLog {
 public:
  explicit UsageLog(Prices prices) : prices_(std::move(prices)) {}

  /// The facts known when a call starts. Users find a call by the id of its HTTP reply, which has one call
  /// for each prompt.
  struct CallStart {
    CallId reply{};
    size_t index = 0;
    Flow flow;
    /// As `display_name` gives it.
    std::string task_name;
    std::string model;
    Places places;
    WallTime date;
  };

  void open(CallId call, CallStart start);
  /// Called at most once: before `close` for a call that completes, and before or after it for any other.
  void charge(CallId call, Usage usage);
  void close(CallId call, CallStatus status, double seconds, std::string_view error_code = {});

  /// Empty if the tenant has had no such reply, or its records have been dropped.
  std::vector<const CallUsage*> calls_of(uint64_t tenant, CallId reply) const;
  const TaskUsage* task(uint64_t tenant, uint64_t id) const { return tasks_.find(tenant, id); }
  const TaskUsage* task_named(uint64_t tenant, std::string_view name) const;
  /// The latest first.
  std::vector<const TaskUsage*> tasks_of(uint64_t tenant) const;
  const Prices& prices() const { return prices_; }

 private:
  void update_call(const CallStart& start, std::invocable<CallUsage&> auto change);
  void update_task(const CallStart& start, std::invocable<TaskUsage&> auto change);

  Prices prices_;
  TenantRecords<std::pair<CallId, size_t>, CallUsage> calls_{limits::call_record_bytes};
  TenantRecords<uint64_t, TaskUsage> tasks_{limits::task_record_bytes};
  /// The running calls, and the latest failed or cancelled ones, whose `charge` may still come.
  std::map<CallId, CallStart> starts_;
  std::deque<CallId> unfinished_;
};

}  // namespace reprise
