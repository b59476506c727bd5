#pragma once

#include <algorithm>
#include <cmath>
#include <deque>

#include "actors/scaler/scaling_config.hpp"

namespace reprise {

/// Smooths the measured work into a target number of replicas: quick to scale up, and slow to scale down.
class Hysteresis {
 public:
  /// `work` is in replicas, and is to be given at even intervals. The `present` of the first call counts as a
  /// peak, so a scaler that restarts does not shrink its fleet.
  uint32_t target(double work, uint32_t present, const ScalingConfig& config, Time now) {
    if (peaks_.empty()) peaks_.push_back({now, static_cast<double>(present)});
    samples_.push_back({now, work});
    while (samples_.size() > 1 && now - samples_.front().at >= config.rise) samples_.pop_front();
    double mean = 0;
    for (const Sample& sample : samples_) mean += sample.value / static_cast<double>(samples_.size());

    constexpr double tolerance = 0.1;
    const double need = std::max(std::ceil(mean - tolerance), work > 0 ? 1.0 : 0.0);
    while (!peaks_.empty() && peaks_.back().value <= need) peaks_.pop_back();
    peaks_.push_back({now, need});
    while (now - peaks_.front().at > config.hold) peaks_.pop_front();
    return static_cast<uint32_t>(
        std::clamp<double>(peaks_.front().value, config.min_replicas, config.max_replicas));
  }

 private:
  struct Sample {
    Time at;
    double value = 0;
  };

  std::deque<Sample> samples_;
  /// The needs that no later one has matched, so the first is the largest.
  std::deque<Sample> peaks_;
};

}  // namespace reprise
