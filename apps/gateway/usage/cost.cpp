#include "apps/gateway/usage/cost.hpp"

namespace reprise {

const Rates& Prices::of(const std::string& model) const {
  const auto found = by_model.find(model);
  return found == by_model.end() ? rates : found->second;
}

Cost::Cost(const Usage& usage, const Rates& rates)
    : computed_tokens(usage.prompt_tokens - usage.cached_tokens),
      cached_tokens(usage.cached_tokens),
      output_tokens(usage.completion_tokens),
      device_s(usage.device_s) {
  const Miss miss = usage.miss.value_or(Miss());
  if (usage.miss) ++misses.at(std::to_underlying(miss.reason));
  wasted_tokens = miss.missed_tokens;
  wasted_device_s = miss.wasted_device_s;
  if (rates.empty()) return;

  const double per_computed = rates.input.value_or(0) / 1e6;
  const double per_cached = rates.cached_input ? *rates.cached_input / 1e6 : per_computed;
  const double per_output = rates.output.value_or(0) / 1e6;
  const double per_device_s = rates.device_hour.value_or(0) / 3600;
  money = (usage.prompt_tokens - usage.cached_tokens) * per_computed + usage.cached_tokens * per_cached +
          usage.completion_tokens * per_output + device_s * per_device_s;
  wasted_money = miss.missed_tokens * (per_computed - per_cached) + wasted_device_s * per_device_s;
}

Cost& Cost::operator+=(const Cost& other) {
  computed_tokens += other.computed_tokens;
  cached_tokens += other.cached_tokens;
  output_tokens += other.output_tokens;
  device_s += other.device_s;
  if (other.money) money = money.value_or(0) + *other.money;
  for (size_t reason = 0; reason < misses.size(); ++reason) misses.at(reason) += other.misses.at(reason);
  wasted_tokens += other.wasted_tokens;
  wasted_device_s += other.wasted_device_s;
  wasted_money += other.wasted_money;
  return *this;
}

}  // namespace reprise
