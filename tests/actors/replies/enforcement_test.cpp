#include <gmock/gmock.h>

#include "actors/client/client.hpp"
#include "tests/support/simulated_server.hpp"

namespace reprise {
namespace {

using namespace std::chrono_literals;

class ToolUser : public Client {
 public:
  using Client::append, Client::generate, Client::history, Client::open;
};

/// A client actor whose session is offered one tool.
struct ToolRequest {
  explicit ToolRequest(const ServerShape& shape = {}) : server(shape) {
    auto owned = std::make_unique<ToolUser>();
    client = owned.get();
    server.runtime.spawn(std::move(owned));
    server.scheduler.run_for(1ms);
    session = client->open({.tools = R"([{"type": "function", "function": {"name": "note", "parameters": {
      "properties": {"text": {"type": "string", "pattern": "^[a-z]{150}$"}}, "required": ["text"]}}}])"});
    client->append(session, {.content = "Note it."});
  }

  Reply reply(const Generation& generation) {
    std::optional<Result<Reply>> outcome;
    client->generate(session, generation, {}, [&](const Result<Reply>& ended) { outcome = ended; });
    EXPECT_TRUE(server.scheduler.run_until([&] { return outcome.has_value(); }, 1h));
    return outcome.value().value();
  }

  SimulatedServer server;
  ToolUser* client = nullptr;
  SessionId session{};
};

const Generation must_call{.max_tokens = 300, .tool_choice = {ToolChoice::Mode::required}};

TEST(Enforcement, AModelThatKnowsOneLetterCallsItsToolAndFindsTheCallCached) {
  // Where that is masked, the engine takes the next token that is not.
  ToolRequest request({.engine = {.script = [](uint32_t /*position*/) -> Token { return 'o'; }}});
  const Reply first = request.reply(must_call);
  EXPECT_EQ(first.finish, Finish::tool_calls);
  ASSERT_EQ(first.tool_calls.size(), 1U);
  EXPECT_EQ(JsonDocument(first.tool_calls[0].arguments).root().at("text").as_string().size(), 150U);
  EXPECT_EQ(request.client->history(request.session).back().tool_calls.at(0).id, first.tool_calls[0].id);

  request.client->append(request.session,
                         {.role = Role::tool, .content = "ok", .tool_call_id = first.tool_calls[0].id});
  const Reply second = request.reply({.max_tokens = 40,
                                      .tool_choice = {ToolChoice::Mode::none},
                                      .response_schema = R"({"type": "object"})"});
  EXPECT_EQ(second.finish, Finish::stop);
  EXPECT_TRUE(JsonDocument(second.text).root().is(Json::Type::object));
  EXPECT_EQ(second.usage.cached_tokens,
            (first.usage.prompt_tokens + first.usage.completion_tokens - 1) / 16 * 16);
}

TEST(Enforcement, AClientGetsReasoningApartFromText) {
  const uint32_t prompt_tokens = ToolRequest().reply({.max_tokens = 1}).usage.prompt_tokens;
  const std::string output = "<think>\nHm.\n</think>\n\nNo. HALT";
  ToolRequest request({.engine = {.script = [&](uint32_t position) -> Token {
                         return output[(position - prompt_tokens) % output.size()];
                       }}});
  const Reply reply = request.reply({.stop = {"HALT"}});
  EXPECT_EQ(reply.reasoning, "Hm.");
  EXPECT_EQ(reply.text, "No. ");
  EXPECT_EQ(reply.usage.reasoning_tokens, output.find("\n\n"));
  EXPECT_EQ(request.client->history(request.session).back().reasoning, "Hm.");
}

}  // namespace
}  // namespace reprise
