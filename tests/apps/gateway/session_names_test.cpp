#include "apps/gateway/sessions/session_names.hpp"

#include <gmock/gmock.h>

#include "schema/limits.hpp"
#include "tests/apps/gateway/any_api.hpp"

namespace reprise::session_names_test {
namespace {

SessionNames names_of(Simulation::Headers headers, const std::string& body = "{}") {
  return SessionNames::read({.headers = std::move(headers)}, JsonDocument(body).root());
}

TEST(SessionNames, EachClientsConventionIsRead) {
  struct Row {
    Simulation::Headers headers;
    std::string body;
    std::string session;
    std::string parent;
  };
  for (const Row& row : std::vector<Row>{
           {{}, "{}", "", ""},
           {{{"x-claude-code-session-id", "s"}}, "{}", "s", ""},
           {{{"x-claude-code-session-id", "s"}, {"x-claude-code-agent-id", "a"}}, "{}", "s/a", "s"},
           {{{"x-claude-code-session-id", "s"}, {"x-claude-code-request-class", "auxiliary"}}, "{}", "", "s"},
           {{}, R"({"metadata": {"user_id": "{\"device_id\":\"d\",\"session_id\":\"s\"}"}})", "s", ""},
           {{}, R"({"metadata": {"user_id": "user_1f_account__session_s"}})", "s", ""},
           {{}, R"({"metadata": {"user_id": "{ann"}})", "", ""},
           {{}, R"({"metadata": 5, "prompt_cache_key": []})", "", ""},
           {{{"session-id", "s"}, {"thread-id", "s"}}, R"({"prompt_cache_key": "k"})", "s", ""},
           {{{"session-id", "s"}, {"thread-id", "t"}}, R"({"prompt_cache_key": "s"})", "t", "s"},
           {{{"session_id", "t"}, {"x-codex-parent-thread-id", "s"}}, "{}", "t", "s"},
           {{{"thread_id", "t"}, {"x-codex-turn-metadata", R"({"parent_thread_id":"s"})"}}, "{}", "t", "s"},
           {{{"x-session-affinity", "t"}, {"x-parent-session-id", "s"}}, "{}", "t", "s"},
           {{{"x-dynamo-session-id", "d"}, {"x-dynamo-parent-session-id", "p"}, {"session-id", "s"}},
            "{}",
            "d",
            "p"},
           {{{"x-reprise-session", "r"}, {"x-dynamo-session-id", "d"}}, "{}", "r", ""},
           {{}, R"({"prompt_cache_key": "k"})", "k", ""}}) {
    const SessionNames session_names = names_of(row.headers, row.body);
    EXPECT_EQ(std::pair(session_names.session, session_names.parent), std::pair(row.session, row.parent))
        << row.body;
  }
}

TEST(SessionNames, LongNamesAreCutAndStayDistinct) {
  const std::string stem(60'000, 'n');
  const SessionNames one = names_of({{"session-id", stem + "1"}});
  EXPECT_LT(one.session.size(), 128U);
  EXPECT_NE(one.session, names_of({{"session-id", stem + "2"}}).session);
}

TEST(SessionTree, AnAgentThatNamesOnlyItsParentFindsItsTenantsRoot) {
  SessionTree tree;
  EXPECT_EQ(tree.root_of(1, {"root"}), "root");
  EXPECT_EQ(tree.root_of(1, {"child", "root"}), "root");
  EXPECT_EQ(tree.root_of(1, {"grandchild", "child"}), "root");
  EXPECT_EQ(tree.root_of(2, {"grandchild", "child"}), "child");
  for (size_t number = 0; number < limits::remembered_sub_agents; ++number)
    ASSERT_EQ(tree.root_of(1, {std::to_string(number), "child"}), "root");
  EXPECT_EQ(tree.root_of(1, {"late", "grandchild"}), "grandchild");
}

TEST(SessionNames, EachAgentHasOneSessionUntilItsFinalCall) {
  any_api::ScriptedServer server;
  const auto sessions_after = [&](const std::string& content, const Simulation::Headers& headers) {
    EXPECT_TRUE(server.ask(Api::chat, {.messages = {{.content = content}}}, false, headers)->succeeded());
    return server.metric("reprise_sessions");
  };
  EXPECT_EQ(sessions_after("task", {{"session-id", "s"}, {"thread-id", "s"}}), 1);
  EXPECT_EQ(sessions_after("task", {{"session-id", "s"}, {"thread-id", "t"}}), 2);
  EXPECT_EQ(sessions_after("summary", {{"session-id", "s"}, {"thread-id", "s"}}), 2);
  EXPECT_EQ(sessions_after("bye", {{"x-dynamo-session-id", "t"}, {"x-dynamo-session-final", "true"}}), 1);
}

}  // namespace
}  // namespace reprise::session_names_test
