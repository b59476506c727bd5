#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <ranges>
#include <string>

#include "actors/runtime/message.hpp"
#include "schema/load.hpp"

namespace reprise {

struct WorkerStatus {
  std::string name;
  std::string model;
  Load load;
};

struct ShardStatus {
  std::string name;
  /// Its latest `ShardEvent`.
  Message event;
};

struct ScalerStatus {
  std::string model;
  /// Its latest `ScalerEvent`, unless it has had none.
  std::optional<Message> event;
};

/// What a gateway has heard from the other actors.
struct ClusterView {
  /// Over all routers, by model.
  std::map<std::string, Backlog> backlogs_by_model() const {
    std::map<std::string, Backlog> sums;
    for (const Backlog& backlog : backlogs | std::views::values | std::views::join)
      sums[backlog.model] += backlog;
    return sums;
  }

  bool has_scaler(std::string_view model) const {
    return std::ranges::contains(scalers | std::views::values, model, &ScalerStatus::model);
  }

  std::map<Address, WorkerStatus> workers;
  std::map<Address, ShardStatus> shards;
  std::map<Address, ScalerStatus> scalers;
  std::map<Address, std::vector<Backlog>> backlogs;
};

}  // namespace reprise
