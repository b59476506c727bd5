// How each API writes tool calls that come in pieces, and may be broken off.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "apps/gateway/api/response_sender.hpp"
#include "tests/support/fake_client.hpp"

namespace reprise::call_pieces_test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Texts = std::vector<std::string>;

Delta opening(uint32_t index, std::string name, std::string arguments = {}) {
  return {.tool_calls = {{index, std::move(name), std::move(arguments)}}};
}

Delta piece(uint32_t index, std::string arguments) {
  return opening(index, "", std::move(arguments));
}

/// The response to a request with the function `add` and the custom tool `patch`.
std::shared_ptr<FakeClient> respond(Api api, bool stream, const std::vector<Delta>& deltas,
                                    const Result<Usage>& outcome = Usage()) {
  const ApiRequest request{
      .api = api,
      .calls = {Call()},
      .stream = stream,
      .echoes = {""},
      .tools = {{"add", {.name = "add"}}, {"patch", {.name = "patch", .is_custom = true}}}};
  auto client = std::make_shared<FakeClient>();
  ResponseSender sender(request, {}, std::make_unique<FakeResponder>(client),
                        ReplyMemory(std::make_shared<BodyBudget>(1 << 20), 0), {});
  for (const Delta& delta : deltas) sender.add(0, delta, {}, [] {});
  if (outcome) sender.add(0, {.finish = Finish::tool_calls}, {}, [] {});
  sender.end_call(outcome);
  return client;
}

/// The texts that the events add to calls.
Texts streamed_pieces(Api api, const FakeClient& client) {
  Texts pieces;
  for (const JsonDocument& document : client.documents) {
    const Json event = document.root();
    std::vector<std::optional<Json>> texts;
    if (api == Api::chat) {
      const auto calls = event.at("choices").items().at(0).at("delta").find("tool_calls");
      for (const Json& call : calls ? calls->items() : std::vector<Json>())
        texts.push_back(call.find("custom") ? call.at("custom").at("input")
                                            : call.at("function").at("arguments"));
    } else if (const auto delta = event.find("delta"); delta && api == Api::messages) {
      texts.push_back(delta->find("partial_json"));
    } else if (event.at("type").as_string().contains("_call_")) {
      texts.push_back(delta);
    }
    for (const auto& text : texts) {
      if (text && !text->as_string().empty()) pieces.emplace_back(text->as_string());
    }
  }
  return pieces;
}

TEST(CallPieces, EachIsAnEventAndTextMayComeBetweenCalls) {
  const std::vector<Delta> deltas{opening(0, "add"),
                                  piece(0, R"({"a":)"),
                                  {.text = "And", .tool_calls = {{0, "", "1}"}, {1, "add", R"({"b")"}}},
                                  piece(1, ":2}"),
                                  {.text = " so."}};
  for (const Api api : {Api::chat, Api::responses, Api::messages})
    EXPECT_THAT(streamed_pieces(api, *respond(api, true, deltas)),
                ElementsAre(R"({"a":)", "1}", R"({"b")", ":2}"));

  EXPECT_THAT(
      respond(Api::chat, false, deltas)->body,
      testing::ContainsRegex(R"("content":"And so.".*a.":1\}.*b.":2\}.*"finish_reason":"tool_calls")"));
  EXPECT_THAT(respond(Api::messages, false, deltas)->body,
              testing::ContainsRegex(R"("input":\{"a":1\}.*"And".*"input":\{"b":2\}.*" so.".*"tool_use")"));
  EXPECT_THAT(respond(Api::messages, true, deltas)->body, HasSubstr(R"("stop_reason":"tool_use")"));
  EXPECT_THAT(respond(Api::responses, false, deltas)->body, testing::Not(HasSubstr(R"("incomplete")")));
}

TEST(CallPieces, ALongCallTakesOnlyTheMemoryOfItsText) {
  std::vector<Delta> deltas(20'000, piece(0, "x"));
  deltas.front() = opening(0, "add", R"({"a":")");
  deltas.back() = piece(0, R"("})");
  EXPECT_EQ(respond(Api::messages, false, deltas)->status, 200U);
}

TEST(CallPieces, ACustomToolsInputIsUnescapedWhereverItIsSplit) {
  const std::string arguments = R"( { "input" : "a\n\"b\\\u00e9\ud83d\ude42 }" } )";
  const std::string input = "a\n\"b\\é🙂 }";
  for (size_t bytes = 1; bytes <= arguments.size(); ++bytes) {
    std::vector<Delta> deltas{opening(0, "patch")};
    for (size_t at = 0; at < arguments.size(); at += bytes)
      deltas.push_back(piece(0, arguments.substr(at, bytes)));
    for (const Api api : {Api::chat, Api::responses}) {
      const auto client = respond(api, true, deltas);
      const Texts pieces = streamed_pieces(api, *client);
      EXPECT_EQ(fmt::to_string(fmt::join(pieces, "")), input) << bytes;
      EXPECT_TRUE(bytes > 1 || pieces.size() == 9) << "a piece for each character";
      EXPECT_THAT(client->body,
                  HasSubstr(api == Api::chat ? R"("finish_reason":"tool_calls")" : "response.completed"));
    }
  }
}

TEST(CallPieces, ACustomToolsInputComesWholeIfAnotherArgumentIsFirst) {
  const std::vector<Delta> deltas{opening(0, "patch", R"({"inputs": "x", )"), piece(0, R"("input": "a)"),
                                  piece(0, R"(b"})")};
  for (const Api api : {Api::chat, Api::responses})
    EXPECT_THAT(streamed_pieces(api, *respond(api, true, deltas)), ElementsAre("ab"));
}

TEST(CallPieces, ACallThatIsBrokenOffNeverLooksWhole) {
  for (const auto& [arguments, shown] :
       {std::pair("", "{"), {R"({"a":1,)", R"({"a":1,)"}, {R"({"a":})", R"({"a":})"}}) {
    const std::vector<Delta> deltas{opening(0, "add", arguments), {.text = "Oops."}};
    for (const Api api : {Api::chat, Api::responses, Api::messages})
      EXPECT_THAT(streamed_pieces(api, *respond(api, true, deltas)), ElementsAre(shown));

    const auto chat = respond(Api::chat, false, deltas);
    const Json call = chat->last().at("choices").items().at(0).at("message").at("tool_calls").items().at(0);
    EXPECT_EQ(call.at("function").at("arguments").as_string(), shown);

    const auto response = respond(Api::responses, false, deltas);
    const Json item = response->last().at("output").items().at(0);
    EXPECT_EQ(item.at("arguments").as_string(), shown);
    EXPECT_EQ(item.at("status").as_string(), "incomplete");

    const auto message = respond(Api::messages, false, deltas);
    EXPECT_EQ(message->last().at("content").items().at(0).at("input").at("invalid_json").as_string(), shown);
    EXPECT_EQ(message->last().at("stop_reason").as_string(), "tool_use");
    EXPECT_THAT(respond(Api::messages, true, deltas)->body, HasSubstr(R"("stop_reason":"max_tokens")"));
  }
}

TEST(CallPieces, ACustomToolsInputThatIsBrokenOffNeverLooksWhole) {
  const std::string arguments = R"({"input": "rm -r /tmp)";
  const std::vector<Delta> deltas{opening(0, "patch", arguments)};
  EXPECT_EQ(respond(Api::chat, true, deltas)->finish_reason(), "length");
  EXPECT_THAT(respond(Api::chat, false, deltas)->body, HasSubstr(R"("input":"{\"input\": \"rm -r /tmp")"));
  const auto client = respond(Api::responses, true, deltas);
  const Json item = client->last().at("response").at("output").items().at(0);
  EXPECT_EQ(item.at("input").as_string(), arguments);
  EXPECT_EQ(item.at("status").as_string(), "incomplete");
}

TEST(CallPieces, ASchemaViolationIsABadGatewayOrAnErrorInTheStream) {
  const std::unexpected violation(Error(ErrorKind::schema_violation, "it breaks uniqueItems"));
  const std::vector<Delta> deltas{opening(0, "add", R"({"a":[1,1]})")};
  for (const Api api : {Api::chat, Api::responses, Api::messages}) {
    const auto whole = respond(api, false, deltas, violation);
    EXPECT_EQ(whole->status, 502U);
    EXPECT_FALSE(whole->headers.contains("Retry-After"));
    EXPECT_THAT(whole->body, HasSubstr("uniqueItems"));

    const auto stream = respond(api, true, deltas, violation);
    const Json error = stream->last().find("response").value_or(stream->last()).at("error");
    EXPECT_THAT(error.dump(), testing::ContainsRegex("server_error|api_error"));
    EXPECT_THAT(error.dump(), HasSubstr("uniqueItems"));
    // An agent runs a call as soon as it is told that the call is done.
    EXPECT_THAT(stream->body, testing::Not(testing::ContainsRegex(R"(\.done|content_block_stop|DONE)")));
  }
}

}  // namespace
}  // namespace reprise::call_pieces_test
