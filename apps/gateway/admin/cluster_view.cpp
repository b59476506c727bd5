#include "apps/gateway/admin/cluster_view.hpp"

#include "schema/codec/upstream_wire.hpp"
#include "schema/job_wire.hpp"

namespace reprise {

void ClusterView::update(const Message& message, wire::LoadEvent::Reader event) {
  if (const auto found = workers.find(message.sender); found != workers.end())
    found->second.load = wire::read(event);
}

void ClusterView::update(const Message& message, wire::ShardEvent::Reader /*event*/) {
  if (const auto found = shards.find(message.sender); found != shards.end()) found->second.event = message;
}

void ClusterView::update(const Message& message, wire::BacklogEvent::Reader event) {
  if (const auto found = backlogs.find(message.sender); found != backlogs.end())
    found->second = wire::read_list(event.getModels(), wire::reader);
}

void ClusterView::update(const Message& message, wire::ScalerEvent::Reader /*event*/) {
  if (const auto found = scalers.find(message.sender); found != scalers.end()) found->second.event = message;
}

void ClusterView::update(const Message& message, wire::RosterEvent::Reader event) {
  upstream_lists[message.sender] = wire::read(event);
}

void ClusterView::erase(const Address& actor) {
  workers.erase(actor);
  shards.erase(actor);
  scalers.erase(actor);
  backlogs.erase(actor);
  upstream_lists.erase(actor);
}

}  // namespace reprise
