#include "actors/scaler/scaling_config.hpp"

#include <fmt/format.h>

#include "actors/cluster/config/settings.hpp"
#include "schema/limits.hpp"

namespace reprise {

void ScalingConfig::read_tuning(const Settings& table) {
  if (const auto calls = table.find("calls_per_worker"))
    calls_per_worker = static_cast<uint32_t>(calls->as_int(1, limits::most_depth));
  if (const auto share = table.find("pool_share")) {
    pool_share = share->as_number();
    const bool is_valid = pool_share >= 0.01 && pool_share <= 1;
    if (!is_valid) throw share->invalid(fmt::format("must be from 0.01 to 1, not {}", pool_share));
  }
  for (const auto& [key, span] :
       {std::pair("rise_s", &rise), {"hold_s", &hold}, {"start_s", &start_timeout}}) {
    if (const auto setting = table.find(key)) *span = Seconds(setting->as_int(1, limits::longest_setting_s));
  }
}

void ScalingConfig::generate_names(std::string_view prefix) {
  // One more than can be wanted, so that a replica can start while another leaves.
  for (uint32_t number = 1; number <= max_replicas + 1; ++number)
    names.push_back(fmt::format("{}-{}", prefix, number));
}

}  // namespace reprise
