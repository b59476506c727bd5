#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <ranges>
#include <string>

#include "actors/runtime/message.hpp"
#include "schema/blocks.capnp.h"
#include "schema/cluster.capnp.h"
#include "schema/job.capnp.h"
#include "schema/load.hpp"
#include "schema/upstream.capnp.h"
#include "schema/upstream.hpp"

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
  /// Each stores `event`, the content of `message`, as the latest state of its sender.
  void update(const Message& message, wire::LoadEvent::Reader event);
  void update(const Message& message, wire::ShardEvent::Reader event);
  void update(const Message& message, wire::BacklogEvent::Reader event);
  void update(const Message& message, wire::ScalerEvent::Reader event);
  void update(const Message& message, wire::RosterEvent::Reader event);
  void erase(const Address& actor);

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

  bool has_worker(std::string_view model) const {
    return std::ranges::contains(workers | std::views::values, model, &WorkerStatus::model);
  }

  /// Those that are listed and get no calls. Until every keeper has reported, the cluster file speaks for
  /// them.
  std::vector<const ListedUpstream*> silent_upstreams() const {
    std::vector<const ListedUpstream*> silent;
    const auto reported = rosters | std::views::values | std::views::join;
    for (const ListedUpstream& upstream : reported) {
      if (!upstream.is_serving) silent.push_back(&upstream);
    }
    if (rosters.size() >= expected_rosters.size()) return silent;
    for (const ListedUpstream& upstream : expected_rosters | std::views::join) {
      if (!std::ranges::contains(reported, upstream.url, &ListedUpstream::url)) silent.push_back(&upstream);
    }
    return silent;
  }

  std::map<Address, WorkerStatus> workers;
  /// By keeper.
  std::map<Address, std::vector<ListedUpstream>> rosters;
  std::vector<std::vector<ListedUpstream>> expected_rosters;
  std::map<Address, ShardStatus> shards;
  std::map<Address, ScalerStatus> scalers;
  std::map<Address, std::vector<Backlog>> backlogs;
};

}  // namespace reprise
