#pragma once

#include <sstream>

#include "actors/router/placement/least_cost.hpp"
#include "actors/router/router.hpp"
#include "actors/runtime/runtime.hpp"
#include "actors/runtime/supervisor.hpp"
#include "actors/session/session_host.hpp"
#include "actors/tenants/tenant_spec.hpp"
#include "actors/worker/worker.hpp"
#include "apps/gateway/gateway.hpp"
#include "gpu/timed/timed_engine.hpp"
#include "tests/support/fake_client.hpp"
#include "tests/support/toy_model.hpp"

namespace reprise {

/// A test fixture that runs the production actors on virtual time, with timed engines, the toy model and a
/// gateway client.
class Simulation {
 public:
  using Client = std::shared_ptr<FakeClient>;
  using Headers = decltype(HttpRequest::headers);

  explicit Simulation(uint64_t seed, bool has_toy_model = true) : scheduler(seed) {
    if (has_toy_model) catalog_->add(toy::model());
  }

  /// Takes the text of a tenants file, at any time, as a reload does.
  void set_tenants(std::string_view toml) { tenants_->replace(parse_tenants(toml, "tenants.toml")); }

  /// In place of the toy model of the same name.
  void add_model(std::shared_ptr<const TextModel> model) { catalog_->add(std::move(model)); }

  ChildSpec gateway(const Prices& prices = {}) {
    const auto attach = [this](const HttpHandler& handler, const HttpPrecheck& screen) {
      // As a connection does.
      handler_ = [handler, screen](HttpRequest request, std::unique_ptr<Responder> responder) {
        try {
          request.has_body = !request.body.empty();
          screen(request);
        } catch (const Error& error) {
          return responder->respond(error_response(error, request.vendor()));
        }
        handler(std::move(request), std::move(responder));
      };
    };
    return {{"gateway", "gateway"}, [=, this] {
              return make_gateway({.models = catalog_,
                                   .attach = attach,
                                   .tenants = tenants_,
                                   .admin_key = admin_key,
                                   .is_beyond_loopback = is_beyond_loopback,
                                   .prices = prices,
                                   .aliases = aliases});
            }};
  }

  ChildSpec session_host() {
    const TextModelLoader load = [](const std::string& model, const auto& done) { done(toy::model(model)); };
    return {{"session_host", "session_host"},
            [this, load] { return make_session_host(catalog_, load, tenants_); }};
  }

  template <class Policy = LeastCost>
  static ChildSpec router(const std::string& name) {
    return {{"router", name}, [] { return make_router([] { return std::make_unique<Policy>(); }); }};
  }

  ChildSpec worker(const std::string& name, TimedOptions engine = {}, WorkerOptions options = {},
                   const std::string& model = "toy") {
    engine.vocabulary_size = toy::vocabulary_size;
    options.tokenizer = toy::model()->tokenizer;
    return {{"worker", name, model},
            [=, this] { return make_worker(make_timed_engine(engine, defer()), options); }};
  }

  Defer defer() {
    return [this](Duration delay, auto action) { scheduler.after(delay, std::move(action)); };
  }

  /// Of the gateway that started last.
  const HttpHandler& handler() const { return handler_; }
  Client send(HttpRequest request) { return FakeClient::send(handler_, std::move(request)); }
  Client post(const std::string& path, std::string body) { return send({"POST", path, {}, std::move(body)}); }
  Client post_as(const std::string& api_key, const std::string& path, std::string body,
                 Headers headers = {}) {
    headers["authorization"] = "Bearer " + api_key;
    return send({"POST", path, std::move(headers), std::move(body)});
  }

  Client await(Client client) {
    EXPECT_TRUE(scheduler.run_until([&] { return client->complete; }, std::chrono::minutes(20)));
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
  /// For the gateways that start from now on.
  std::vector<Alias> aliases;
  bool is_beyond_loopback = false;
  static constexpr const char* admin_key = "admin";

 private:
  std::shared_ptr<ModelCatalog> catalog_ = std::make_shared<ModelCatalog>();
  std::shared_ptr<Tenants> tenants_ = std::make_shared<Tenants>();
  HttpHandler handler_;
};

struct ServerShape {
  uint32_t workers = 1;
  uint32_t max_sequences = 64;
  TimedOptions engine;
  uint64_t seed = 1;
  uint32_t host_tokens = 0;
  /// The text of a tenants file, or empty.
  std::string tenants;
  uint32_t draft_tokens = 0;
};

/// A simulation of one node with the actors of `serve`.
class SimulatedServer : public Simulation {
 public:
  explicit SimulatedServer(const ServerShape& shape = {})
      : Simulation(shape.seed), runtime(scheduler, shape.seed) {
    if (!shape.tenants.empty()) set_tenants(shape.tenants);
    std::vector<ChildSpec> children{session_host(), gateway(), router("router")};
    const WorkerOptions options{.max_sequences = shape.max_sequences,
                                .host_tokens = shape.host_tokens,
                                .draft_tokens = shape.draft_tokens};
    for (uint32_t index = 0; index < shape.workers; ++index) {
      children.push_back(worker(fmt::format("worker-{}", index), shape.engine, options));
    }
    runtime.spawn(std::make_unique<Supervisor>(std::move(children)));
    scheduler.run_for(std::chrono::milliseconds(1));
  }

  Runtime runtime;
};

}  // namespace reprise
