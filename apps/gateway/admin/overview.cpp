#include <fmt/format.h>

#include <ranges>
#include <span>
#include <unordered_map>

#include "actors/tenants/tenant.hpp"
#include "apps/gateway/admin/reports.hpp"
#include "apps/gateway/tuning.hpp"
#include "schema/limits.hpp"

namespace reprise {
namespace {

using CallList = std::vector<const CallReport*>;

void write_totals(JsonWriter& json, const CallList& calls) {
  Cost cost;
  Distribution ttft_s;
  Distribution inter_token_latency_s;
  for (const CallReport* call : calls) {
    if (call->status != CallStatus::completed) continue;
    cost += Cost(call->usage, {});
    ttft_s.add(call->ttft_s);
    if (const std::optional<double> gap = call->inter_token_latency_s()) inter_token_latency_s.add(*gap);
  }
  json.field("calls", calls.size());
  json.field("failed_calls", std::ranges::count(calls, CallStatus::failed, &CallReport::status));
  json.field("cached_tokens", cost.cached_tokens);
  json.field("computed_tokens", cost.computed_tokens);
  json.field("output_tokens", cost.output_tokens);
  ttft_s.write(json, "first_token_s");
  inter_token_latency_s.write(json, "token_gap_s");
}

void write_reuse(JsonWriter& json, const CallList& calls) {
  ByTier<uint64_t> cached;
  std::map<MissReason, size_t> misses;
  for (const CallReport* call : calls) {
    for (const Tier tier : all_tiers) cached[tier] += call->usage.cached_by_tier[tier];
    if (call->usage.miss) ++misses[call->usage.miss->reason];
  }
  write_cached(json, cached);
  json.key("misses").object([&] {
    for (const auto& [reason, count] : misses) json.field(to_string(reason), count);
  });
}

void write_series(JsonWriter& json, const CallList& calls, WallTime now) {
  using Step = std::chrono::duration<int64_t, std::ratio<5>>;
  const auto last = std::chrono::floor<Step>(now);
  std::vector<CallList> steps(tuning::overview_span / Step(1));
  for (const CallReport* call : calls) {
    const int64_t age = std::max<int64_t>((last - std::chrono::floor<Step>(call->ended())).count(), 0);
    if (age < std::ssize(steps)) steps[steps.size() - 1 - age].push_back(call);
  }
  json.key("series").array([&] {
    for (const CallList& step : steps) json.object([&] { write_totals(json, step); });
  });
}

/// The calls of one flow or one session.
struct Group {
  CallList calls;
  Cost cost;
};

std::vector<Group> costliest(const CallList& calls, uint64_t CallReport::* id, const Prices& prices) {
  constexpr size_t shown = 8;
  std::unordered_map<uint64_t, Group> by_id;
  for (const CallReport* call : calls) {
    Group& group = by_id[call->*id];
    group.calls.push_back(call);
    group.cost += Cost(call->usage, prices.of(call->model));
  }
  auto groups = by_id | std::views::values | std::views::as_rvalue | std::ranges::to<std::vector>();
  const auto end = groups.begin() + std::min<ptrdiff_t>(shown, std::ssize(groups));
  std::ranges::partial_sort(groups, end, std::greater(), [](const Group& group) {
    return std::tuple(group.cost.money, group.cost.device_s, group.calls.back()->id);
  });
  groups.erase(end, groups.end());
  return groups;
}

void write_group(JsonWriter& json, const Group& group, const std::string& name, uint64_t id) {
  const CallReport& last = *group.calls.back();
  json.field("name", name.empty() ? fmt::format("#{:06x}", id >> 40) : name);
  json.field("tenant", last.tenant);
  json.field("class", class_names.at(std::to_underlying(last.call_class)));
  json.field("calls", group.calls.size());
  json.field("device_s", group.cost.device_s);
  if (group.cost.money) json.field("money", *group.cost.money);
}

void write_flows(JsonWriter& json, const CallList& calls) {
  double device_s = 0;
  for (const CallReport* call : calls) device_s += call->usage.device_s;
  json.key("flows").array([&] {
    for (const Group& flow : costliest(calls, &CallReport::task, {})) {
      json.object([&] {
        write_group(json, flow, flow.calls.back()->task_name, flow.calls.back()->task);
        json.field("share", share_of(flow.cost.device_s, device_s));
      });
    }
  });
}

void write_turn(JsonWriter& json, const CallReport& call) {
  json.object([&] {
    json.field("call", to_string(call.id));
    json.field("status", to_string(call.status));
    json.field("cached_tokens", call.usage.cached_tokens);
    json.field("computed_tokens", call.computed_tokens());
    if (call.usage.miss) json.field("miss", to_string(call.usage.miss->reason));
  });
}

void write_sessions(JsonWriter& json, const CallList& calls, const Prices& prices) {
  constexpr size_t shown_turns = 40;
  json.key("sessions").array([&] {
    for (const Group& session : costliest(calls, &CallReport::session, prices)) {
      json.object([&] {
        write_group(json, session, session.calls.back()->session_name, session.calls.back()->session);
        json.field("cached_tokens", session.cost.cached_tokens);
        json.field("computed_tokens", session.cost.computed_tokens);
        json.key("turns").array([&] {
          for (const CallReport* call :
               std::span(session.calls).last(std::min(shown_turns, session.calls.size())))
            write_turn(json, *call);
        });
      });
    }
  });
}

}  // namespace

std::string overview_of(const RecentCalls& calls, const Prices& prices, bool shows_names, WallTime now) {
  CallList all;
  CallList latest;
  for (const CallReport& call : calls) {
    all.push_back(&call);
    if (now - call.ended() < tuning::overview_span) latest.push_back(&call);
  }
  const bool is_truncated = latest.size() == limits::recent_calls;
  JsonWriter json;
  json.object([&] {
    json.field(
        "span_s",
        (is_truncated ? Seconds(now - calls.front().ended()) : Seconds(tuning::overview_span)).count());
    json.field("currency", prices.currency);
    write_totals(json, latest);
    write_reuse(json, latest);
    write_series(json, latest, now);
    if (!shows_names) return;
    write_flows(json, latest);
    write_sessions(json, all, prices);
  });
  return json.take();
}

}  // namespace reprise
