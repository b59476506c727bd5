#include "schema/limits.hpp"
#include "tests/actors/upstream/upstream_fleet.hpp"

namespace reprise::fronted {
namespace {

using testing::HasSubstr;
using testing::Not;

/// No model answers to a name that is another's.
class ModelNames : public Fleet {
 protected:
  Client ask_for(const std::string& name) {
    model = name;
    return await(begin({said("user", "Hello")}));
  }

  std::string listed() { return await(send({"GET", "/v1/models"}))->body; }

  void start_worker(const std::string& node, const std::string& name) {
    start(node, {worker(node + "/worker", {}, {}, name)});
    settle();
  }

  FakeEngine& big = add("b");
};

TEST_F(ModelNames, AnUpstreamThatHasNotAnsweredMayServeAnyName) {
  add("s").model = "small";
  big.is_down = true;
  list();
  for (const char* name : {"big", "claude"}) {
    const Client refused = ask_for(name);
    EXPECT_EQ(refused->status, 503U);
    EXPECT_THAT(refused->body, testing::AllOf(HasSubstr("http://b"), HasSubstr("--alias")));
  }
  EXPECT_EQ(ask_for("small")->worker(), "back/s");
  big.is_down = false;
  scheduler.run_for(std::chrono::seconds(5));
  EXPECT_EQ(ask_for("big")->worker(), "back/b");
}

TEST_F(ModelNames, OneThatIsListedForAModelKeepsOnlyThatName) {
  aliases = {{"*", "small"}};
  add("s").model = "small";
  big.is_down = true;
  upstreams["b"].model = "big";
  list();
  EXPECT_THAT(ask_for("big")->body, HasSubstr("http://b"));
  EXPECT_EQ(ask_for("claude")->worker(), "back/s");
}

TEST_F(ModelNames, AReplicaThatIsStartingHoldsUpNoNameThatWasInUse) {
  list();
  EXPECT_EQ(ask_for("claude")->worker(), "back/b");
  add("r").is_down = true;
  list();
  EXPECT_EQ(ask_for("claude")->worker(), "back/b");
  EXPECT_EQ(ask_for("other")->status, 503U);
}

TEST_F(ModelNames, AReplicaThatHasDiedHoldsUpNoName) {
  FakeEngine& replica = add("r");
  list();
  replica.kill();
  scheduler.run_for(std::chrono::minutes(1));
  EXPECT_EQ(ask_for("claude")->worker(), "back/b");
}

TEST_F(ModelNames, AModelThatIsRemovedLeavesTheCatalogueAndNoneInheritsItsName) {
  add("s").model = "small";
  big.adapters = {"sql"};
  list();
  EXPECT_EQ(ask_for("claude")->status, 404U);
  upstreams.erase("b");
  list();
  EXPECT_THAT(listed(), testing::AllOf(HasSubstr("small"), Not(HasSubstr("big")), Not(HasSubstr("sql"))));
  EXPECT_EQ(ask_for("claude")->worker(), "back/s");
  EXPECT_EQ(await(send({"GET", "/admin/status"}))->last().at("models").items().size(), 1U);
  scheduler.run_for(limits::wait_for_member);
  for (const char* name : {"big", "sql"}) EXPECT_EQ(ask_for(name)->status, 404U);
}

TEST_F(ModelNames, ANameMovesToBuiltInWorkersAndBack) {
  headers["x-reprise-session"] = "one";
  list();
  start_worker("w", "big");
  for (int call = 0; call < 4; ++call) EXPECT_EQ(ask_for("big")->worker(), "back/b");
  const UpstreamList before = std::exchange(upstreams, {});
  list();
  EXPECT_EQ(ask_for("big")->worker(), "w/worker");
  upstreams = before;
  list();
  for (int call = 0; call < 4; ++call) EXPECT_EQ(ask_for("big")->worker(), "w/worker");
  kill("w");
  scheduler.run_for(std::chrono::seconds(5));
  EXPECT_EQ(ask_for("big")->worker(), "back/b");
}

TEST_F(ModelNames, SglangIsAskedForAnAdapterByItsModelsNameAndItsOwn) {
  big.owner = "sglang";
  big.adapters = {"sql"};
  list();
  for (const char* api : {"/v1/chat/completions", "/v1/messages"}) {
    path = api;
    for (const char* name : {"sql", "big:sql"}) {
      EXPECT_TRUE(ask_for(name)->succeeded());
      EXPECT_EQ(big.last_body().at("model").as_string(), "big:sql");
    }
    EXPECT_EQ(ask_for("big:other")->status, 404U);
  }
}

TEST_F(ModelNames, ABodyHasEachMemberOnce) {
  big.second_model = "private";
  upstreams["b"].model = "big";
  list();
  for (const char* more : {R"(,"model":"private")", R"(,"mod\u0065l":"private")", R"(,"Model":"private")",
                           R"(,"cache_salt":null,"cache_salt":"theirs")"}) {
    EXPECT_EQ(await(begin({said("user", "Hello")}, more))->status, 400U) << more;
  }
  EXPECT_TRUE(big.bodies.empty());
}

}  // namespace
}  // namespace reprise::fronted
