#pragma once

#include <map>

#include "actors/runtime/actor.hpp"
#include "apps/net/http_server.hpp"
#include "schema/job.capnp.h"

namespace reprise {

/// The actor that answers any request with 200 while every worker of its node takes calls, and else with 503.
/// It is to be started after them, and ends first when the node drains.
class ReadinessProbe : public Actor {
 public:
  explicit ReadinessProbe(HttpServer& server) : server_(server) {}

 private:
  void start() override {
    on(&ReadinessProbe::on_load);
    watch(role::worker);
    const auto handler = [this, door = door()](const HttpRequest& /*request*/,
                                               std::unique_ptr<Responder> responder) {
      door.post([this, responder = std::move(responder)] { responder->respond(readiness()); });
    };
    server_.serve(handler, {});
  }

  void on_joined(const Member& worker) override {
    if (worker.address.node == self().node) subscribe<wire::LoadEvent>(worker.address);
  }

  void on_down(const Address& worker) override { is_warm_.erase(worker); }
  void on_load(wire::LoadEvent::Reader load) { is_warm_[message().sender] = !load.getIsWarming(); }

  HttpResponse readiness() {
    for (const Member& worker : members(role::worker)) {
      if (worker.address.node == self().node && !is_warm_[worker.address])
        return error_response(Error::unavailable(worker.name + " is warming up, or has found no router"));
    }
    return {.body = R"({"status":"ok"})"};
  }

  HttpServer& server_;
  std::map<Address, bool> is_warm_;
};

}  // namespace reprise
