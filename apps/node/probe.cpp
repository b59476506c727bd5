#include "apps/node/probe.hpp"

#include <map>

#include "schema/job.capnp.h"

namespace reprise {
namespace {

class Probe : public Actor {
 public:
  explicit Probe(HttpServer& server) : server_(server) {}

 private:
  void start() override {
    on(&Probe::on_load);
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

}  // namespace

std::unique_ptr<Actor> make_probe(HttpServer& server) {
  return std::make_unique<Probe>(server);
}

}  // namespace reprise
