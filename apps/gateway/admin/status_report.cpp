#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "actors/tenants/tenant.hpp"
#include "actors/text/reply_text.hpp"
#include "apps/gateway/admin/reports.hpp"
#include "schema/blocks.capnp.h"
#include "schema/cluster.capnp.h"
#include "schema/limits.hpp"
#include "schema/upstream.capnp.h"
#include "schema/util/json_writer.hpp"

namespace reprise {
namespace {

class StatusReport : public Actor {
 public:
  StatusReport(GatewayStatus status, std::unique_ptr<Responder> responder)
      : known_(std::move(status)), responder_(std::move(responder)) {}

 private:
  void start() override {
    members_ = members({});
    nodes_ = members(role::node);
    for (const Member& node_actor : nodes_) {
      request<wire::NodeStatus>(
          node_actor.address, Message::of<wire::Inspect>(), limits::wait_for_node,
          [this, node = node_actor.address.node](const Result<wire::NodeStatus::Reader>& status) {
            statuses_[node] = status ? std::optional(message()) : std::nullopt;
            respond_if_complete();
          });
    }
    for (const Member& member : members_) {
      if (member.role != role::upstream && member.role != role::discovery) continue;
      ++pending_descriptions_;
      request<wire::Description>(
          member.address, Message::of<wire::Describe>(), limits::wait_for_node,
          [this, address = member.address](const Result<wire::Description::Reader>& description) {
            if (description) descriptions_[address] = description->getJson();
            --pending_descriptions_;
            respond_if_complete();
          });
    }
    respond_if_complete();
  }

  void respond_if_complete() {
    if (statuses_.size() < nodes_.size() || pending_descriptions_ > 0) return;
    JsonWriter json;
    json.object([&] {
      json.key("nodes").array([&] { write_nodes(json); });
      json.key("models").array([&] {
        for (const auto& [model, backlog] : known_.cluster.backlogs_by_model())
          write_backlog(json, model, backlog);
      });
      if (!known_.tenants_problem.empty()) json.field("tenants_problem", known_.tenants_problem);
      json.key("overview").raw(known_.overview_json);
    });
    responder_->respond({.body = repair_utf8(json.text())});
    quit();
  }

  void write_nodes(JsonWriter& json) const {
    for (const Member& node_actor : nodes_) {
      const std::optional<Message>& answer = statuses_.at(node_actor.address.node);
      write_node(json, node_actor, answer ? state_of(node_actor) : "silent",
                 answer ? answer->as<wire::NodeStatus>() : wire::NodeStatus::Reader());
    }
    for (const std::string& name : known_.expected_nodes) {
      if (!std::ranges::contains(nodes_, name, &Member::name)) write_node(json, {.name = name}, "down", {});
    }
  }

  const char* state_of(const Member& node_actor) const {
    const auto is_its_supervisor = [&](const Member& member) {
      return member.role == role::supervisor && member.address.node == node_actor.address.node;
    };
    return std::ranges::any_of(members_, is_its_supervisor) ? "up" : "starting";
  }

  void write_node(JsonWriter& json, const Member& node_actor, const char* state,
                  wire::NodeStatus::Reader status) const {
    json.object([&] {
      json.field("name", node_actor.name);
      json.field("state", state);
      json.field("address", wire::view(status.getAddress()));
      if (node_actor.address)
        json.field("incarnation", fmt::format("{:016x}", std::to_underlying(node_actor.address.node)));
      json.key("actors").array([&] { write_actors(json, node_actor.address.node); });
      json.key("links").array([&] {
        for (const auto link : status.getLinks()) {
          json.object([&] {
            json.field("peer", wire::view(link.getPeer()));
            json.field("medium", wire::view(link.getMedium()));
          });
        }
      });
    });
  }

  void write_actors(JsonWriter& json, NodeId node) const {
    const ClusterView& cluster = known_.cluster;
    constexpr std::array internal_roles{role::node, role::probe, role::session_host, role::supervisor};
    for (const Member& member : members_) {
      if (member.address.node != node || std::ranges::contains(internal_roles, member.role)) continue;
      json.object([&] {
        json.field("name", member.name);
        json.field("type", member.role);
        if (!member.model.empty()) json.field("model", member.model);
        if (const auto worker = cluster.workers.find(member.address); worker != cluster.workers.end())
          write_load(json, worker->second.load);
        if (const auto description = descriptions_.find(member.address); description != descriptions_.end())
          json.key(member.role == role::discovery ? "upstreams" : "upstream").raw(description->second);
        if (const auto shard = cluster.shards.find(member.address); shard != cluster.shards.end())
          write_store(json, shard->second.event.as<wire::ShardEvent>());
        if (const auto scaler = cluster.scalers.find(member.address);
            scaler != cluster.scalers.end() && scaler->second.event)
          write_scale(json, scaler->second.event->as<wire::ScalerEvent>());
      });
    }
  }

  static void write_load(JsonWriter& json, const Load& load) {
    json.key("load").object([&] {
      json.field("sequences", load.sequences);
      json.field("claimed_pages", load.claimed_pages);
      json.field("pages", load.pages);
      json.field("held_pages", load.held_pages);
      json.field("host_pages", load.host_pages);
      json.field("held_host_pages", load.held_host_pages);
      if (load.role != WorkerRole::mixed) json.field("role", to_string(load.role));
      if (!load.is_serving())
        json.field("state", load.state == WorkerState::draining ? "draining" : "warming");
    });
  }

  static void write_backlog(JsonWriter& json, const std::string& model, const Backlog& backlog) {
    json.object([&] {
      json.field("name", model);
      for (const auto& [key, counts] : {std::pair("running", backlog.running), {"queued", backlog.queued}}) {
        json.key(key).object([&] {
          for (const auto& [name, count] : std::views::zip(class_names, counts)) json.field(name, count);
        });
      }
    });
  }

  static void write_scale(JsonWriter& json, wire::ScalerEvent::Reader event) {
    json.key("scale").object([&] {
      json.field("min", event.getLeast());
      json.field("max", event.getMost());
      json.field("wanted", event.getWanted());
      json.field("serving", event.getServing());
      json.field("starting", event.getStarting());
      json.field("leaving", event.getLeaving());
      json.field("work", event.getWork());
      json.field("failure", wire::view(event.getFailure()));
    });
  }

  static void write_store(JsonWriter& json, wire::ShardEvent::Reader event) {
    json.key("store").object([&] {
      json.field("ram_bytes", event.getRamBytes());
      json.field("ram_capacity_bytes", event.getRamCapacityBytes());
      json.field("disk_bytes", event.getDiskBytes());
      json.field("disk_capacity_bytes", event.getDiskCapacityBytes());
    });
  }

  GatewayStatus known_;
  std::unique_ptr<Responder> responder_;
  std::vector<Member> members_;
  std::vector<Member> nodes_;
  std::map<NodeId, std::optional<Message>> statuses_;
  std::map<Address, std::string> descriptions_;
  size_t pending_descriptions_ = 0;
};

}  // namespace

std::unique_ptr<Actor> make_status_report(GatewayStatus status, std::unique_ptr<Responder> responder) {
  return std::make_unique<StatusReport>(std::move(status), std::move(responder));
}

}  // namespace reprise
