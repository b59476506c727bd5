#include <gmock/gmock.h>

#include "actors/client/client.hpp"
#include "tests/support/simulated_server.hpp"

namespace reprise {
namespace {

using namespace std::chrono_literals;

/// A routing policy that acts as the default does, and records the last job's flow.
class FlowRecorder : public RoutingPolicy {
 public:
  explicit FlowRecorder(Flow& last) : last_(last) {}

  std::optional<Route> choose(const RouteRequest& request, std::span<const Candidate> candidates) override {
    last_ = request.flow;
    return default_.choose(request, candidates);
  }

 private:
  Flow& last_;
  LeastCost default_;
};

class Tenancy : public testing::Test {
 protected:
  struct ClientActor : Client {
    using Client::append, Client::generate, Client::open;
  };

  Tenancy() {
    server.set_tenants(R"(
      tenants.a = { keys = ["key-a"], weight = 3 }
      tenants.b = { keys = ["key-b"], highest_class = "batch" }
      tenants.c = { keys = ["key-c"], shared_cache = "a" }
      tenants.d = { keys = ["key-d"], shared_cache = "a" })");
    const ChildSpec router{{"router", "router"}, [this] {
                             return make_router([this] { return std::make_unique<FlowRecorder>(flow); });
                           }};
    runtime.spawn(std::make_unique<Supervisor>(
        std::vector{server.session_host(), server.gateway(), router, server.worker("worker")}));
    auto owned = std::make_unique<ClientActor>();
    client = owned.get();
    runtime.spawn(std::move(owned));
    server.scheduler.run_for(1ms);
  }

  Simulation::Client ask(const std::string& key, const Simulation::Headers& headers = {}) {
    const std::string body =
        fmt::format(R"({{"messages": [{{"role": "user", "content": "{}"}}], "max_tokens": 2}})", question);
    return server.await(server.post_as(key, "/v1/chat/completions", body, headers));
  }

  Result<Reply> ask_in(SessionId session) {
    std::optional<Result<Reply>> outcome;
    client->append(session, {.content = question});
    client->generate(session, {.max_tokens = 2}, {}, [&](const Result<Reply>& reply) { outcome = reply; });
    EXPECT_TRUE(server.scheduler.run_until([&] { return outcome.has_value(); }, 1min));
    return outcome.value();
  }

  std::string question = std::string(100, 'q');
  Flow flow;
  Simulation server{1};
  Runtime runtime{server.scheduler, 1};
  ClientActor* client = nullptr;
};

TEST_F(Tenancy, AnUnknownKeyIsRefusedBeforeTheBodyIsParsed) {
  const auto refused = server.await(server.post_as("key-z", "/v1/chat/completions", "{"));
  EXPECT_EQ(refused->status, 401U);
  EXPECT_EQ(refused->headers["WWW-Authenticate"], "Bearer");
  EXPECT_EQ(refused->last().at("error").at("code").as_string(), "invalid_api_key");
  EXPECT_THAT(refused->body, testing::Not(testing::HasSubstr("key-z")));
  EXPECT_EQ(server.await(server.send({"GET", "/v1/models"}))->status, 401U);
  EXPECT_EQ(server.await(server.send({"GET", "/v1/models", {{"x-api-key", "key-a"}}}))->status, 200U);
  EXPECT_EQ(server.await(server.send({"GET", "/health"}))->status, 200U);
}

TEST_F(Tenancy, ACallReachesTheRouterWithItsTenantAndClass) {
  ask("key-a", {{"x-reprise-class", "agent"}, {"x-reprise-session", "s"}});
  EXPECT_EQ(flow, (Flow{stable_hash("a"), CallClass::agent, stable_hash("s")}));
  EXPECT_EQ(flow.weights.tenant, 3);
  ask("key-b", {{"x-reprise-class", "interactive"}, {"x-reprise-session", "s"}});
  EXPECT_EQ(flow, (Flow{stable_hash("b"), CallClass::batch, stable_hash("s")}));
}

TEST_F(Tenancy, SubAgentsShareTheFlowOfTheirRootUnlessAProxyNamesOne) {
  ask("key-a", {{"x-session-id", "root"}});
  EXPECT_EQ(flow, (Flow{stable_hash("a"), CallClass::interactive, stable_hash("root")}));
  ask("key-a", {{"x-session-id", "child"}, {"x-parent-session-id", "root"}});
  ask("key-a", {{"x-session-id", "grandchild"}, {"x-parent-session-id", "child"}});
  EXPECT_EQ(flow, (Flow{stable_hash("a"), CallClass::agent, stable_hash("root")}));
  ask("key-a", {{"x-session-id", "root"},
                {"x-llm-d-inference-fairness-id", "team"},
                {"x-llm-d-inference-objective", "batch"}});
  EXPECT_EQ(flow, (Flow{stable_hash("a"), CallClass::batch, stable_hash("team")}));
}

TEST_F(Tenancy, CachesAreSeparateUnlessSharedAndSessionsAlwaysAre) {
  for (const char* key : {"key-a", "key-b", "key-c"}) EXPECT_EQ(ask(key)->cached_tokens(), 0) << key;
  for (const char* key : {"key-a", "key-d"}) EXPECT_EQ(ask(key)->cached_tokens(), 112) << key;
  EXPECT_EQ(server.metric("reprise_sessions"), 4);
  for (const char* key : {"key-c", "key-d", "key-c"}) ask(key, {{"x-reprise-session", "s"}});
  EXPECT_EQ(server.metric("reprise_sessions"), 6);
}

TEST_F(Tenancy, AReloadAppliesToTheNextCallAndLetsRunningOnesFinish) {
  const auto running =
      server.post_as("key-a", "/v1/completions", R"({"prompt": "?", "max_tokens": 500, "ignore_eos": true})");
  server.scheduler.run_for(50ms);
  ASSERT_FALSE(running->complete);
  server.set_tenants("tenants.a = { keys = ['rotated'], weight = 7 }");
  EXPECT_EQ(ask("key-a")->status, 401U);
  EXPECT_TRUE(ask("rotated")->succeeded());
  EXPECT_EQ(flow.weights.tenant, 7);
  EXPECT_TRUE(server.await(running)->succeeded());
}

TEST_F(Tenancy, AClientActorSharesItsTenantsCacheAndFollowsReloads) {
  ask("key-a");
  EXPECT_EQ(ask_in(client->open()).value().usage.cached_tokens, 0U);
  EXPECT_EQ(flow.tenant, 0U);
  const SessionId session = client->open({.tenant = "a"});
  EXPECT_EQ(ask_in(session).value().usage.cached_tokens, 112U);
  EXPECT_EQ(flow.tenant, stable_hash("a"));

  server.set_tenants("tenants.a = { weight = 7, highest_class = 'batch' }");
  EXPECT_TRUE(ask_in(session));
  EXPECT_EQ(flow.weights.tenant, 7);
  EXPECT_EQ(flow.call_class, CallClass::batch);

  server.set_tenants("[tenants.b]");
  EXPECT_EQ(ask_in(session).error().code(), "unknown_tenant");
  EXPECT_EQ(ask_in(client->open({.tenant = "z"})).error().code(), "unknown_tenant");
}

}  // namespace
}  // namespace reprise
