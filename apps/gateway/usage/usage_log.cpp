#include "apps/gateway/usage/usage_log.hpp"

#include <utility>

#include "actors/text/reply_text.hpp"
#include "actors/tuning.hpp"
#include "apps/gateway/sessions/lineage.hpp"
#include "schema/limits.hpp"

namespace reprise {

std::string kept_name(std::string_view name) {
  return repair_utf8(bounded_name(name));
}

size_t CallAccount::heap_bytes() const {
  size_t bytes = model.capacity() + error_code.capacity() + place.capacity();
  if (!usage) return bytes;
  for (const RouteOption& option : usage->route.options) bytes += sizeof option + option.worker.capacity();
  return bytes + usage->worker.capacity();
}

void UsageLog::update_call(const Opening& opening, std::invocable<CallAccount&> auto change) {
  calls_.update(opening.flow.tenant, {opening.reply, opening.index}, [&](CallAccount& call) {
    call.task = opening.flow.id;
    call.model = opening.model;
    call.began = opening.date;
    change(call);
  });
}

void UsageLog::update_task(const Opening& opening, std::invocable<TaskAccount&> auto change) {
  tasks_.update(opening.flow.tenant, opening.flow.id, [&](TaskAccount& task) {
    // It may have been dropped while this call ran.
    if (task.began == Date()) task = {opening.flow.id, opening.task_name, opening.date, opening.date};
    change(task);
  });
}

void UsageLog::open(CallId call, Opening opening) {
  update_call(opening, [](CallAccount& /*record*/) {});
  update_task(opening, [&](TaskAccount& task) {
    ++task.calls;
    task.last_began = opening.date;
    task.last_call = opening.reply;
  });
  openings_.emplace(call, std::move(opening));
}

void UsageLog::charge(CallId call, Usage usage) {
  const auto found = openings_.find(call);
  if (found == openings_.end()) return;
  const Opening& opening = found->second;
  update_task(opening, [&](TaskAccount& task) {
    task.cost += Cost(usage, prices_.of(opening.model));
    if (usage.miss) task.last_miss = opening.reply;
  });
  update_call(opening, [&](CallAccount& record) {
    if (usage.miss) record.place = place_of(*usage.miss, opening.places);
    record.usage = std::move(usage);
  });
}

void UsageLog::close(CallId call, CallStatus status, double seconds, std::string_view error_code) {
  const auto found = openings_.find(call);
  if (found == openings_.end()) return;
  update_call(found->second, [&](CallAccount& record) {
    record.status = status;
    record.error_code = error_code;
    record.seconds = seconds;
  });
  if (status == CallStatus::completed) {
    openings_.erase(found);
    return;
  }

  update_task(found->second, [](TaskAccount& task) { ++task.unfinished_calls; });
  found->second.places.reset();
  unfinished_.push_back(call);
  if (unfinished_.size() <= tuning::remembered_cancels) return;
  openings_.erase(unfinished_.front());
  unfinished_.pop_front();
}

std::vector<const CallAccount*> UsageLog::calls_of(uint64_t tenant, CallId reply) const {
  std::vector<const CallAccount*> calls;
  for (size_t index = 0; index < limits::prompts_per_request; ++index) {
    if (const CallAccount* call = calls_.find(tenant, {reply, index})) calls.push_back(call);
  }
  return calls;
}

const TaskAccount* UsageLog::task_named(uint64_t tenant, std::string_view name) const {
  const std::string wanted = kept_name(name);
  for (const TaskAccount* task : tasks_.records_of(tenant)) {
    if (!wanted.empty() && task->name == wanted) return task;
  }
  return nullptr;
}

std::vector<const TaskAccount*> UsageLog::tasks_of(uint64_t tenant) const {
  return tasks_.records_of(tenant) | std::views::take(limits::listed_tasks) | std::ranges::to<std::vector>();
}

}  // namespace reprise
