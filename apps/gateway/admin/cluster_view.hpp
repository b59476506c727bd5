#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <ranges>
#include <string>

#include "actors/runtime/message.hpp"
#include "schema/blocks.capnp.h"
#include "schema/cluster.capnp.h"
#include "schema/codec/upstream_wire.hpp"
#include "schema/job_wire.hpp"
#include "schema/load.hpp"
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
  /// Its latest `ScalerEvent`, if any.
  std::optional<Message> event;
};

/// The latest state that a gateway has received from the cluster's other actors.
struct ClusterView {
  /// Each `update` stores `event`, the content of `message`, as the latest state of its sender.
  void update(const Message& message, wire::LoadEvent::Reader event) {
    if (const auto found = workers.find(message.sender); found != workers.end())
      found->second.load = wire::read(event);
  }

  void update(const Message& message, wire::ShardEvent::Reader /*event*/) {
    if (const auto found = shards.find(message.sender); found != shards.end()) found->second.event = message;
  }

  void update(const Message& message, wire::BacklogEvent::Reader event) {
    if (const auto found = backlogs.find(message.sender); found != backlogs.end())
      found->second = wire::read_list(event.getModels(), wire::reader);
  }

  void update(const Message& message, wire::ScalerEvent::Reader /*event*/) {
    if (const auto found = scalers.find(message.sender); found != scalers.end())
      found->second.event = message;
  }

  void update(const Message& message, wire::RosterEvent::Reader event) {
    upstream_lists[message.sender] = wire::read(event);
  }

  void erase(const Address& actor) {
    workers.erase(actor);
    shards.erase(actor);
    scalers.erase(actor);
    backlogs.erase(actor);
    upstream_lists.erase(actor);
  }

  /// Sums the routers' backlogs for each model.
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

  /// The listed upstreams that get no calls. Until every discovery actor has reported, those in the cluster
  /// file count too.
  std::vector<const ListedUpstream*> unavailable_upstreams() const {
    std::vector<const ListedUpstream*> unavailable;
    const auto reported = upstream_lists | std::views::values | std::views::join;
    for (const ListedUpstream& upstream : reported) {
      if (!upstream.is_serving) unavailable.push_back(&upstream);
    }
    if (upstream_lists.size() >= configured_upstreams.size()) return unavailable;
    for (const ListedUpstream& upstream : configured_upstreams | std::views::join) {
      if (!std::ranges::contains(reported, upstream.url, &ListedUpstream::url))
        unavailable.push_back(&upstream);
    }
    return unavailable;
  }

  std::map<Address, WorkerStatus> workers;
  /// By discovery actor.
  std::map<Address, std::vector<ListedUpstream>> upstream_lists;
  std::vector<std::vector<ListedUpstream>> configured_upstreams;
  std::map<Address, ShardStatus> shards;
  std::map<Address, ScalerStatus> scalers;
  std::map<Address, std::vector<Backlog>> backlogs;
};

}  // namespace reprise
