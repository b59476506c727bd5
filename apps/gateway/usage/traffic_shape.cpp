#include "apps/gateway/usage/traffic_shape.hpp"

#include <queue>
#include <ranges>
#include <span>
#include <unordered_map>

namespace reprise {
namespace {

/// In the order in which they began.
using Timeline = std::span<const CallReport* const>;

void measure_tokens(Timeline calls, TrafficShape& shape) {
  double prompt = 0;
  double cached = 0;
  double output = 0;
  double reusable = 0;
  double shared = 0;
  for (const CallReport* call : calls) {
    const Usage& usage = call->usage;
    shape.prompt_tokens.add(usage.prompt_tokens);
    prompt += usage.prompt_tokens;
    cached += usage.cached_tokens;
    output += usage.completion_tokens;
    reusable += std::min(usage.prompt_shape.previous_tokens, usage.prompt_shape.tokens);
    shared += usage.prompt_shape.shared_tokens;
    // An unnamed conversation gets a new session when its history changes.
    if (usage.miss && usage.miss->reason < MissReason::evicted && usage.prompt_shape.previous_tokens == 0) {
      reusable += usage.cached_tokens + usage.miss->missed_tokens;
      shared += usage.cached_tokens;
    }
  }
  shape.reuse = share_of(cached, prompt);
  shape.input_to_output = share_of(prompt, output);
  if (reusable > 0) shape.prefix_stability = shared / reusable;

  for (const CallReport* call : calls) {
    const std::optional<Miss>& miss = call->usage.miss;
    if (!miss) continue;
    const double share = share_of(miss->missed_tokens, prompt - cached);
    if (miss->reason < MissReason::evicted) shape.changed_share += share;
    if (miss->reason == MissReason::evicted || miss->reason == MissReason::upstream_recomputed)
      shape.evicted_share += share;
    if (miss->reason == MissReason::worker_lost) shape.lost_share += share;
  }
}

void measure_sessions(Timeline calls, TrafficShape& shape) {
  struct Chain {
    double calls = 0;
    WallTime ended;
  };
  std::unordered_map<uint64_t, Chain> chains;
  for (const CallReport* call : calls) {
    Chain& chain = chains[call->session];
    if (chain.calls++ > 0) shape.pause_s.add(std::max(Seconds(call->began - chain.ended).count(), 0.0));
    chain.ended = call->ended();
  }
  shape.sessions = chains.size();
  for (const Chain& chain : chains | std::views::values) shape.chain_calls.add(chain.calls);
}

void measure_fan_out(Timeline calls, TrafficShape& shape) {
  struct Fan {
    std::priority_queue<WallTime, std::vector<WallTime>, std::greater<>> ends;
    size_t widest = 0;
  };
  std::unordered_map<uint64_t, Fan> fans;
  for (const CallReport* call : calls) {
    Fan& fan = fans[call->task];
    while (!fan.ends.empty() && fan.ends.top() <= call->began) fan.ends.pop();
    fan.ends.push(call->ended());
    fan.widest = std::max(fan.widest, fan.ends.size());
    if (fan.ends.size() > 1 && call->call_class == CallClass::interactive)
      shape.unlabelled_share += 1 / static_cast<double>(calls.size());
  }
  for (const Fan& fan : fans | std::views::values) shape.fan_out.add(static_cast<double>(fan.widest));
}

void measure_time(Timeline calls, TrafficShape& shape) {
  constexpr std::chrono::seconds burst{30};
  constexpr std::chrono::minutes idle_timeout{5};
  constexpr uint32_t long_prompt_tokens = 2048;
  WallTime busy_until = calls.front()->began;
  double idle_s = 0;
  double cold_s = 0;
  double queue_s = 0;
  double ttft_s = 0;
  size_t max_burst_calls = 0;
  for (size_t first = 0, last = 0; last < calls.size(); ++last) {
    const CallReport& call = *calls[last];
    while (call.began - calls[first]->began >= burst) ++first;
    max_burst_calls = std::max(max_burst_calls, last - first + 1);
    idle_s += std::max(Seconds(call.began - busy_until - idle_timeout).count(), 0.0);
    busy_until = std::max(busy_until, call.ended());
    if (call.computed_tokens() > long_prompt_tokens) cold_s += call.usage.timing.prefill_s;
    queue_s += call.usage.timing.queue_s;
    ttft_s += call.ttft_s;
  }
  shape.span_s = Seconds(busy_until - calls.front()->began).count();
  const double bursts = std::max(Seconds(shape.span_s) / burst, 1.0);
  shape.burstiness = static_cast<double>(max_burst_calls) * bursts / static_cast<double>(calls.size());
  shape.idle_share = share_of(idle_s, shape.span_s);
  shape.cold_workers = share_of(cold_s, shape.span_s);
  shape.queue_share = share_of(queue_s, ttft_s);
}

}  // namespace

TrafficShape TrafficShape::of(const RecentCalls& recent) {
  std::vector<const CallReport*> calls;
  for (const CallReport& call : recent) {
    if (call.status == CallStatus::completed) calls.push_back(&call);
  }
  std::ranges::stable_sort(calls, {}, &CallReport::began);
  TrafficShape shape{.calls = calls.size()};
  if (calls.empty()) return shape;
  measure_tokens(calls, shape);
  measure_sessions(calls, shape);
  measure_fan_out(calls, shape);
  measure_time(calls, shape);
  return shape;
}

std::string traffic_report(const RecentCalls& recent, const ClusterFeatures& features) {
  TrafficShape shape = TrafficShape::of(recent);
  JsonWriter json;
  json.object([&] {
    json.field("calls", shape.calls);
    json.field("sessions", shape.sessions);
    json.field("span_s", shape.span_s);
    json.field("reuse", shape.reuse);
    if (shape.prefix_stability) json.field("prefix_stability", *shape.prefix_stability);
    shape.prompt_tokens.write(json, "prompt_tokens");
    shape.chain_calls.write(json, "chain_calls");
    shape.fan_out.write(json, "fan_out");
    shape.pause_s.write(json, "pause_s");
    json.field("burstiness", shape.burstiness);
    json.field("idle_share", shape.idle_share);
    json.field("input_to_output", shape.input_to_output);
    json.key("advice").array([&] {
      for (const auto& [setting, reason] : advise(shape, features)) {
        json.object([&] {
          json.field("setting", setting);
          json.field("reason", reason);
        });
      }
    });
  });
  return json.take();
}

}  // namespace reprise
