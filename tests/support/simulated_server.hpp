#pragma once

#include <sstream>

#include "actors/router/least_cost.hpp"
#include "actors/router/router.hpp"
#include "actors/runtime/runtime.hpp"
#include "actors/runtime/supervisor.hpp"
#include "actors/worker/worker.hpp"
#include "apps/gateway/gateway.hpp"
#include "gpu/timed/timed_engine.hpp"
#include "tests/support/fake_client.hpp"
#include "tests/support/toy_model.hpp"

namespace reprise {

struct ServerShape {
  uint32_t workers = 1;
  uint32_t max_sequences = 64;
  TimedOptions engine;
  uint64_t seed = 1;
};

/// The actors of `serve` on virtual time, over timed engines and the toy model.
class SimulatedServer {
 public:
  using Client = std::shared_ptr<FakeClient>;

  explicit SimulatedServer(ServerShape shape = {}) : scheduler(shape.seed), runtime(scheduler, shape.seed) {
    shape.engine.vocabulary_size = toy::vocabulary_size;
    const Defer defer = [this](Duration delay, auto action) { scheduler.after(delay, std::move(action)); };
    const auto catalog = std::make_shared<ModelCatalog>();
    catalog->add(toy::model());

    std::vector<Charge> charges{
        {{"router", "router"}, [] { return make_router(std::make_unique<LeastCost>()); }},
        {{"gateway", "gateway"}, [=, this] {
           return make_gateway(catalog, [this](HttpHandler handler) { handler_ = std::move(handler); });
         }}};
    for (uint32_t index = 0; index < shape.workers; ++index) {
      charges.push_back({{"worker", fmt::format("worker-{}", index), "toy"}, [=] {
                           return make_worker(make_timed_engine(shape.engine, defer), shape.max_sequences);
                         }});
    }
    runtime.spawn(std::make_unique<Supervisor>(std::move(charges)));
    scheduler.run_for(std::chrono::milliseconds(1));
  }

  Client send(HttpRequest request) { return FakeClient::send(handler_, std::move(request)); }
  Client post(const std::string& path, std::string body) { return send({"POST", path, {}, std::move(body)}); }

  Client await(Client client) {
    EXPECT_TRUE(scheduler.run_until([&] { return client->complete; }, std::chrono::hours(1)));
    return client;
  }

  Client chat(std::string body) { return await(post("/v1/chat/completions", std::move(body))); }
  Client complete(std::string body) { return await(post("/v1/completions", std::move(body))); }

  /// The sum of a metric over its labels.
  double metric(const std::string& name) {
    std::istringstream lines(await(send({"GET", "/metrics"}))->body);
    double sum = 0;
    for (std::string line; std::getline(lines, line);) {
      if (line.starts_with(name + " ") || line.starts_with(name + "{"))
        sum += std::stod(line.substr(line.rfind(' ')));
    }
    return sum;
  }

  SimulatedScheduler scheduler;
  Runtime runtime;

 private:
  HttpHandler handler_;
};

}  // namespace reprise
