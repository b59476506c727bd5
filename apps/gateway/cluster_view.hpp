#pragma once

#include <map>
#include <optional>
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

/// What a gateway has heard from the workers and shards.
struct ClusterView {
  std::map<Address, WorkerStatus> workers;
  std::map<Address, ShardStatus> shards;
};

}  // namespace reprise
