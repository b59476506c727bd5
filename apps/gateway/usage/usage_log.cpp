#include "apps/gateway/usage/usage_log.hpp"

#include <utility>

#include "actors/text/reply_text.hpp"
#include "actors/tuning.hpp"
#include "apps/gateway/sessions/session_names.hpp"

namespace reprise {

std::string display_name(std::string_view name) {
  return repair_utf8(bounded_name(name));
}

size_t CallUsage::heap_bytes() const {
  size_t bytes = model.capacity() + error_code.capacity() + place.capacity();
  if (!usage) return bytes;
  for (const RouteOption& option : usage->route.options) bytes += sizeof option + option.worker.capacity();
  return bytes + usage->worker.capacity();
}

void UsageLog::update_call(const CallStart& start, std::invocable<CallUsage&> auto change) {
  calls_.update(start.flow.tenant, {start.reply, start.index}, [&](CallUsage& call) {
    call.task = start.flow.id;
    call.model = start.model;
    call.began = start.date;
    change(call);
  });
}

void UsageLog::update_task(const CallStart& start, std::invocable<TaskUsage&> auto change) {
  tasks_.update(start.flow.tenant, start.flow.id, [&](TaskUsage& task) {
    // It may have been dropped while this call ran.
    if (task.began == WallTime()) task = {start.flow.id, start.task_name, start.date, start.date};
    change(task);
  });
}

void UsageLog::open(CallId call, CallStart start) {
  update_call(start, [](CallUsage& /*record*/) {});
  update_task(start, [&](TaskUsage& task) {
    ++task.calls;
    task.last_began = start.date;
    task.last_call = start.reply;
  });
  starts_.emplace(call, std::move(start));
}

void UsageLog::charge(CallId call, Usage usage) {
  const auto found = starts_.find(call);
  if (found == starts_.end()) return;
  const CallStart& start = found->second;
  update_task(start, [&](TaskUsage& task) {
    task.cost += Cost(usage, prices_.of(start.model));
    if (usage.miss) task.last_miss = start.reply;
  });
  update_call(start, [&](CallUsage& record) {
    if (usage.miss) record.place = place_of(*usage.miss, start.places);
    record.usage = std::move(usage);
  });
}

void UsageLog::close(CallId call, CallStatus status, double seconds, std::string_view error_code) {
  const auto found = starts_.find(call);
  if (found == starts_.end()) return;
  update_call(found->second, [&](CallUsage& record) {
    record.status = status;
    record.error_code = error_code;
    record.seconds = seconds;
  });
  if (status == CallStatus::completed) {
    starts_.erase(found);
    return;
  }

  update_task(found->second, [](TaskUsage& task) { ++task.unfinished_calls; });
  found->second.places.reset();
  unfinished_.push_back(call);
  if (unfinished_.size() <= tuning::remembered_cancels) return;
  starts_.erase(unfinished_.front());
  unfinished_.pop_front();
}

std::vector<const CallUsage*> UsageLog::calls_of(uint64_t tenant, CallId reply) const {
  std::vector<const CallUsage*> calls;
  for (size_t index = 0; index < limits::prompts_per_request; ++index) {
    if (const CallUsage* call = calls_.find(tenant, {reply, index})) calls.push_back(call);
  }
  return calls;
}

const TaskUsage* UsageLog::task_named(uint64_t tenant, std::string_view name) const {
  const std::string wanted = display_name(name);
  for (const TaskUsage* task : tasks_.records_of(tenant)) {
    if (!wanted.empty() && task->name == wanted) return task;
  }
  return nullptr;
}

std::vector<const TaskUsage*> UsageLog::tasks_of(uint64_t tenant) const {
  return tasks_.records_of(tenant) | std::views::take(limits::listed_tasks) | std::ranges::to<std::vector>();
}

}  // namespace reprise
