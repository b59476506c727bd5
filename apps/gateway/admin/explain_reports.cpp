#include <fmt/format.h>

#include <charconv>

#include "actors/text/reply_text.hpp"
#include "apps/gateway/admin/reports.hpp"
#include "apps/gateway/api/reprise_object.hpp"
#include "schema/error.hpp"

namespace reprise {
namespace {

/// Parses sixteen hexadecimal digits after an optional API prefix, such as `chatcmpl-` or `msg_`.
std::optional<uint64_t> id_in(std::string_view text) {
  constexpr size_t digits = 16;
  text.remove_prefix(text.find_last_of("-_") + 1);
  uint64_t id = 0;
  const char* const end = std::to_address(text.end());
  const bool is_id =
      text.size() == digits && std::from_chars(std::to_address(text.begin()), end, id, 16).ptr == end;
  return is_id ? std::optional(id) : std::nullopt;
}

void write_cost(JsonWriter& json, const Cost& cost, const Prices& prices) {
  json.key("cost").object([&] {
    json.field("computed_tokens", cost.computed_tokens);
    json.field("cached_tokens", cost.cached_tokens);
    json.field("output_tokens", cost.output_tokens);
    json.field("device_s", cost.device_s);
    if (cost.money) {
      json.field("money", *cost.money);
      json.field("currency", repair_utf8(prices.currency));
    }
    json.key("wasted").object([&] {
      json.field("tokens", cost.wasted_tokens);
      json.field("device_s", cost.wasted_device_s);
      if (cost.money) json.field("money", cost.wasted_money);
    });
  });
}

void write_task(JsonWriter& json, const TaskUsage& task, const Prices& prices) {
  json.object([&] {
    json.field("id", fmt::format("{:016x}", task.id));
    if (!task.name.empty()) json.field("name", task.name);
    json.field("first_call_at", std::chrono::system_clock::to_time_t(task.began));
    json.field("last_call_at", std::chrono::system_clock::to_time_t(task.last_began));
    json.field("calls", task.calls);
    json.field("unfinished_calls", task.unfinished_calls);
    write_cost(json, task.cost, prices);
    json.key("misses").object([&] {
      for (uint8_t reason = 0; const uint64_t count : task.cost.misses) {
        if (const std::string_view name = to_string(MissReason{reason++}); count > 0) json.field(name, count);
      }
    });
    json.field("last_call", to_string(task.last_call));
    if (task.last_miss) json.field("last_miss", to_string(*task.last_miss));
  });
}

void write_route(JsonWriter& json, const RouteReport& route) {
  json.key("route").object([&] {
    json.field("workers", route.workers);
    json.field("fetch", route.fetch);
    if (!route.prefiller.empty()) json.field("prefiller", repair_utf8(route.prefiller));
    json.key("candidates").array([&] {
      for (const RouteOption& option : route.options) {
        json.object([&] {
          json.field("worker", repair_utf8(option.worker));
          json.field("chosen", &option == route.options.data());
          json.field("cost_s", option.cost_s);
          write_cached(json, option.cached_tokens);
          json.field("sequences", option.sequences);
          json.field("has_room", option.has_room);
        });
      }
    });
  });
}

void write_time(JsonWriter& json, const Timing& timing) {
  json.key("time").object([&] {
    json.field("prepare_s", timing.prepare_s);
    json.field("queue_s", timing.queue_s);
    json.field("fetch_s", timing.fetch_s);
    json.field("prefill_s", timing.prefill_s);
    json.field("decode_s", timing.decode_s);
  });
}

void write_call(JsonWriter& json, const CallUsage& call, const Prices& prices) {
  json.object([&] {
    json.field("model", repair_utf8(call.model));
    json.field("created", std::chrono::system_clock::to_time_t(call.began));
    json.field("status", to_string(call.status));
    if (!call.error_code.empty()) json.field("error", call.error_code);
    if (call.status != CallStatus::running) json.field("total_s", call.seconds);
    if (!call.usage) return;
    const Usage& usage = *call.usage;
    json.field("prompt_tokens", usage.prompt_tokens);
    if (!usage.worker.empty()) json.field("worker", repair_utf8(usage.worker));
    write_cached(json, usage.cached_by_tier);
    if (usage.miss) write_miss(json, *usage.miss, call.place);
    write_route(json, usage.route);
    write_time(json, usage.timing);
    write_cost(json, Cost(usage, prices.of(call.model)), prices);
  });
}

Error no_record(std::string_view kind, std::string_view name) {
  return {Remedy::fix_request,
          fmt::format(
              "this gateway has no record of a {} {} of yours; each gateway keeps only its own recent calls",
              kind, in_quotes(name)),
          "not_found"};
}

}  // namespace

std::string explain_call(const UsageLog& usage_log, uint64_t tenant, std::string_view name) {
  const std::optional<uint64_t> id = id_in(name);
  if (!id) {
    throw Error::invalid(
        fmt::format("{} is not a call's id; give a reply's `id` or its `reprise.call`", in_quotes(name)));
  }
  const std::vector<const CallUsage*> calls = usage_log.calls_of(tenant, CallId{*id});
  if (calls.empty()) throw no_record("call", name);
  JsonWriter json;
  json.object([&] {
    json.field("id", to_string(CallId{*id}));
    json.key("calls").array([&] {
      for (const CallUsage* call : calls) write_call(json, *call, usage_log.prices());
    });
    if (const TaskUsage* task = usage_log.task(tenant, calls.front()->task))
      write_task(json.key("task"), *task, usage_log.prices());
  });
  return json.take();
}

std::string explain_task(const UsageLog& usage_log, uint64_t tenant, std::string_view name) {
  const TaskUsage* task = usage_log.task_named(tenant, name);
  if (const auto id = id_in(name); id && task == nullptr) task = usage_log.task(tenant, *id);
  if (task == nullptr) throw no_record("task", name);
  JsonWriter json;
  write_task(json, *task, usage_log.prices());
  return json.take();
}

std::string explain_tasks(const UsageLog& usage_log, uint64_t tenant) {
  JsonWriter json;
  json.object([&] {
    json.key("tasks").array([&] {
      for (const TaskUsage* task : usage_log.tasks_of(tenant)) write_task(json, *task, usage_log.prices());
    });
  });
  return json.take();
}

}  // namespace reprise
