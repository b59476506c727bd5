#include "apps/sim/call_log.hpp"

#include "actors/router/placement/least_cost.hpp"

namespace reprise::sim {
namespace {

class LoggedPolicy : public RoutingPolicy {
 public:
  LoggedPolicy(std::unique_ptr<RoutingPolicy> policy, CallLog& log) : policy_(std::move(policy)), log_(log) {}

  std::optional<Route> choose(const RouteRequest& request, std::span<const Candidate> candidates) override {
    const std::optional<Route> route = policy_->choose(request, candidates);
    if (!route || route->worker >= candidates.size() || !candidates[route->worker].has_room) return route;
    Decision decision{.chosen = route->worker, .waited = request.waited};
    for (const Candidate& each : candidates) {
      decision.options.push_back({std::string(each.name), each.tokens, each.load.sequences, each.has_room,
                                  predicted_s(request, each)});
    }
    log_.note(request.id.call, std::move(decision));
    return route;
  }

 private:
  std::unique_ptr<RoutingPolicy> policy_;
  CallLog& log_;
};

void write_tiers(JsonWriter& json, const ByTier<uint32_t>& tokens) {
  json.key("cached").object([&] {
    for (const Tier tier : all_tiers) json.field(to_string(tier), tokens[tier]);
  });
}

void write_decision(JsonWriter& json, const Decision& decision) {
  json.field("worker", decision.options.at(decision.chosen).worker);
  json.field("queued_s", decision.waited.count());
  json.key("candidates").array([&] {
    for (const Decision::Option& option : decision.options) {
      json.object([&] {
        json.field("worker", option.worker);
        json.field("cost", option.cost);
        json.field("has_room", option.has_room);
        json.field("sequences", option.sequences);
        write_tiers(json, option.tokens);
      });
    }
  });
}

}  // namespace

void CallLog::write(CallId call, uint64_t conversation, const workload::CallRecord& record,
                    const Result<Usage>* outcome) {
  JsonWriter json;
  json.object([&] {
    json.field("call", to_string(call));
    json.field("session", conversation);
    json.field("task", record.task);
    json.field("arrived_s", record.arrived.count());
    json.field("prompt_tokens", record.prompt_tokens);
    json.field("ideal_tokens", record.ideal_tokens);
    json.field("outcome", outcome == nullptr ? "unfinished"
                          : *outcome         ? "answered"
                                             : outcome->error().code());
    if (record.first_token) json.field("ttft_s", (*record.first_token - record.arrived).count());
    if (outcome != nullptr && *outcome) {
      json.field("total_s", (record.last_token - record.arrived).count());
      json.field("output_tokens", (*outcome)->completion_tokens);
      write_tiers(json, (*outcome)->cached_by_tier);
    }
    if (const auto decision = decisions_.extract(call)) write_decision(json, decision.mapped());
  });
  out_ << json.text() << '\n';
}

std::unique_ptr<RoutingPolicy> logged(std::unique_ptr<RoutingPolicy> policy, CallLog& log) {
  return std::make_unique<LoggedPolicy>(std::move(policy), log);
}

}  // namespace reprise::sim
