#include "schema/limits.hpp"
#include "schema/util/json_strings.hpp"
#include "tests/actors/upstream/upstream_fleet.hpp"

namespace reprise::fronted {
namespace {

using testing::HasSubstr;
using testing::Not;

/// What an engine is sent for a request to Messages or Responses, and what becomes of its answer.
class Translation : public Fleet {
 protected:
  Client messages(std::string_view more = {}, std::string_view turns = R"({"role":"user","content":"Go."})") {
    return await(post("/v1/messages", fmt::format(R"({{"max_tokens":8,"messages":[{}]{}}})", turns, more)));
  }

  Client responses(std::string_view more = {}, std::string_view input = R"("Go.")") {
    return await(
        post("/v1/responses", fmt::format(R"({{"max_output_tokens":8,"input":{}{}}})", input, more)));
  }

  static std::string call(std::string_view arguments, std::string_view reason, std::string_view id = "1") {
    return fmt::format(
        R"({{"delta":{{"tool_calls":[{{"index":0,"id":"{}","function":{{"name":"weather","arguments":{}}}}}]}},)"
        R"("finish_reason":{}}})",
        id, json_string(arguments), reason);
  }

  static std::string used(int tokens, int prompt = 20) {
    return fmt::format(R"({{"prompt_tokens":{},"completion_tokens":{}}})", prompt, tokens);
  }

  static std::string text_at(const Client& reply, std::string_view key) {
    return std::string(reply->last().at(key).as_string());
  }

  FakeEngine& engine = add("a");
};

TEST_F(Translation, EveryEndOfAReplyKeepsItsMeaning) {
  struct End {
    HttpProgress stream;
    const char* stop_reason;
    const char* incomplete_reason;
  };
  const auto text = [](std::string_view more) {
    return fmt::format(R"({{"delta":{{"content":"Os"}}{}}})", more);
  };
  const char* const cut = "max_output_tokens";
  const std::vector<End> ends{
      {stream_of({text(R"(,"finish_reason":"stop","stop_reason":151645)")}, used(2)), "end_turn", nullptr},
      {stream_of({text(R"(,"finish_reason":"stop")")}, used(8)), "end_turn", nullptr},
      {stream_of({text(R"(,"finish_reason":"stop","stop_reason":"lo")")}, used(2)), "stop_sequence", nullptr},
      {stream_of({text(R"(,"finish_reason":"stop","matched_stop":"lo")")}, used(2)), "stop_sequence",
       nullptr},
      {stream_of({call("{}", R"("tool_calls")")}, used(5)), "tool_use", nullptr},
      {stream_of({call("", R"("stop")")}, used(5)), "tool_use", nullptr},
      {stream_of({text(R"(,"finish_reason":"length")")}, used(8)), "max_tokens", cut},
      {stream_of({text(R"(,"finish_reason":"length")")}, used(4)), "max_tokens",
       cut},  // The engine's own limit.
      {stream_of({text(R"(,"finish_reason":"length")")}), "max_tokens", cut},
      {stream_of({text(R"(,"finish_reason":"length")")}, used(4, 32'764)), "model_context_window_exceeded",
       cut},
      {stream_of({text(R"(,"finish_reason":"repetition")")}, used(4)), "max_tokens", cut},
      {stream_of({text(R"(,"finish_reason":"content_filter")")}, used(4)), "refusal", "content_filter"},
      {stream_of({text("")}), "max_tokens", cut},
      {stream_of({call(R"({"city":"Os)", R"("length")")}, used(8)), "max_tokens", cut},
      {stream_of({call(R"({"city":"Os)", R"("tool_calls")")}, used(8)), "max_tokens", cut},
      {stream_of({call(R"({"city":"Os)", R"("tool_calls")")}), "max_tokens", cut},
      {stream_of({call(R"({"city":"Os"})", R"("tool_calls")")}, used(8)), "max_tokens", cut},
      {stream_of({call("", R"("tool_calls")")}, used(8)), "max_tokens", cut},
      {stream_of({call("", "null")}), "max_tokens", cut}};
  list();
  for (const auto& [stream, stop_reason, incomplete_reason] : ends) {
    SCOPED_TRACE(stream.body);
    engine.canned_response = stream;
    const Client message = messages();
    EXPECT_EQ(text_at(message, "stop_reason"), stop_reason);
    EXPECT_THAT(message->body, Not(HasSubstr("weather{")));
    EXPECT_THAT(messages(R"(,"stream":true)")->body,
                HasSubstr(fmt::format(R"("stop_reason":"{}")", stop_reason)));

    const Client response = responses();
    const char* status = incomplete_reason == nullptr ? "completed" : "incomplete";
    EXPECT_EQ(text_at(response, "status"), status);
    EXPECT_EQ(response->last().at("output").items().back().at("status").as_string(), status);
    EXPECT_THAT(response->body, HasSubstr(incomplete_reason == nullptr ? "" : incomplete_reason));
    EXPECT_EQ(text_at(responses(R"(,"stream":true)"), "type"), fmt::format("response.{}", status));
  }
}

TEST_F(Translation, AVerbatimStreamWithNoFinishReasonIsCut) {
  list();
  engine.canned_response = stream_of({R"({"index":0,"delta":{"content":"Os"}})"});
  EXPECT_EQ(ask({said("user", "Go.")}, R"(,"stream":true)")->finish_reason(), "length");
}

TEST_F(Translation, AnAbortOrAnInvalidCallIsAnError) {
  list();
  for (const std::string& choice : {call("{'city': 1}", R"("tool_calls")"), call("{}", R"("abort")"),
                                    call("{}", R"("stop","matched_stop":"NaN happened")")}) {
    engine.canned_response = stream_of({choice}, used(5));
    EXPECT_EQ(messages()->status, 502U) << choice;
    EXPECT_EQ(responses()->status, 502U) << choice;
  }
}

TEST_F(Translation, ACutCallCannotBeRunThoughTheEngineHasClosedIt) {
  list();
  for (const auto& [closed, open] : {std::pair(R"({"city":"Os"})", R"({"city":"Os)"),
                                     {R"({"a":[1,{"b":2}]})", R"({"a":[1,{"b":2)"},
                                     {"{}", "{"},
                                     {"", "{"}}) {
    engine.canned_response = stream_of({call(closed, R"("length")")}, used(8));
    EXPECT_EQ(responses()->last().at("output").items().back().at("arguments").as_string(), open);
  }
}

TEST_F(Translation, OtherServersShapesLoseNothing) {
  list();
  engine.canned_response = stream_of(
      {R"({"delta":{"content":[{"type":"text","text":"Oslo"}]}})",
       R"({"delta":{"function_call":{"name":"get_weather"}}})",
       R"({"delta":{"function_call":{"arguments":"{\"wei\":20000000000000000001}"}},"finish_reason":"function_call"})"});
  EXPECT_THAT(messages()->body,
              testing::AllOf(HasSubstr("Oslo"), HasSubstr("get_weather"), HasSubstr("20000000000000000001")));
  engine.canned_response = stream_of({R"({"delta":{"tool_calls":[{"index":0,"function":{"name":"get_"}}]}})",
                                      call("{}", R"("tool_calls")")});
  EXPECT_THAT(messages()->body, HasSubstr(R"("name":"get_weather")"));
}

TEST_F(Translation, MediaThatAnEngineRefusesBecomeNotes) {
  list();
  const std::string turn = R"({"role":"user","content":[{"type":"image_url","image_url":{"url":"data:,old"}},
      {"type":"image_url","image_url":{"url":"data:,new"}},{"type":"input_audio","input_audio":{}}]})";
  for (const char* limit :
       {"At most 1 image(s) may be provided in one prompt.", "Image count 2 exceeds limit 1 per request."}) {
    engine.rejection_for = [&](const Json& body) {
      if (body.dump().contains("data:,old")) return limit;
      return body.dump().contains("input_audio") ? "audio input is not supported" : "";
    };
    EXPECT_TRUE(ask({turn})->succeeded());
    EXPECT_THAT(engine.last_text,
                testing::ContainsRegex("An image is left out.*data:,new.*A recording is left out"));
  }
  engine.rejection_for = [](const Json&) { return "big is not a multimodal model"; };
  EXPECT_EQ(await(begin({turn}))->status, 400U);
  EXPECT_THAT(engine.last_text, Not(HasSubstr("data:")));
}

TEST_F(Translation, ACountThatFailsIsNoEstimate) {
  list();
  engine.is_down = true;
  EXPECT_EQ(await(post("/v1/responses/input_tokens", R"({"input":"Go."})"))->status, 503U);
}

TEST_F(Translation, CallsThatShareAnIndexAreToldApartByTheirIds) {
  list();
  engine.canned_response =
      stream_of({call(R"({"a":)", "null"), call("1}", "null"), call("{}", R"("tool_calls")", "2")});
  EXPECT_EQ(messages()->last().at("content").items().size(), 2U);
}

TEST_F(Translation, EveryCountOfTheUsageKeepsItsMeaning) {
  list();
  for (const char* reasoning :
       {R"("completion_tokens_details":{"reasoning_tokens":3})", R"("reasoning_tokens":3)"}) {
    engine.canned_response =
        stream_of({R"({"delta":{"content":"Os"},"finish_reason":"stop"})"},
                  fmt::format(R"({{"prompt_tokens":100,"completion_tokens":7,{},)"
                              R"("prompt_tokens_details":{{"cached_tokens":64,"created_cache_tokens":32}}}})",
                              reasoning));
    EXPECT_THAT(
        messages()->last().at("usage").dump(),
        testing::AllOf(
            HasSubstr(R"("input_tokens":4,"cache_read_input_tokens":64,"cache_creation_input_tokens":32)"),
            HasSubstr(R"("output_tokens":7,"output_tokens_details":{"thinking_tokens":3})")));
    EXPECT_EQ(responses()->last().at("usage").dump(),
              R"({"input_tokens":100,"input_tokens_details":{"cached_tokens":64,"cache_write_tokens":32},)"
              R"("output_tokens":7,"output_tokens_details":{"reasoning_tokens":3},"total_tokens":107})");
  }
}

TEST_F(Translation, TheEngineGetsItsOwnIdOfACallBack) {
  list();
  engine.canned_response = stream_of({call("{}", R"("tool_calls")", "functions.weather:0")}, used(5));
  const auto expect_own_ids = [&] {
    const std::vector<Json> sent = engine.last_body().at("messages").items();
    EXPECT_EQ(sent.at(1).at("tool_calls").items().at(0).at("id").as_string(), "functions.weather:0");
    EXPECT_EQ(sent.at(2).at("tool_call_id").as_string(), "functions.weather:0");
  };

  const Client message = messages();
  const Json block = message->last().at("content").items().at(0);
  EXPECT_THAT(std::string(block.at("id").as_string()), testing::MatchesRegex("[a-zA-Z0-9_-]+"));
  const Client next =
      messages({}, fmt::format(R"({{"role":"user","content":"Go."}},{{"role":"assistant","content":[{}]}},)"
                               R"({{"role":"user","content":[{{"type":"tool_result","tool_use_id":{}}}]}})",
                               block.dump(), block.at("id").dump()));
  expect_own_ids();
  EXPECT_NE(next->last().at("content").items().at(0).at("id").dump(), block.at("id").dump());

  const Client response = responses();
  const Json item = response->last().at("output").items().at(0);
  const auto output = fmt::format(R"({{"type":"function_call_output","call_id":{},"output":"4"}})",
                                  item.at("call_id").dump());
  responses({}, fmt::format(R"([{{"role":"user","content":"Go."}},{},{}])", item.dump(), output));
  expect_own_ids();
  responses(R"(,"previous_response_id":)" + response->last().at("id").dump(), "[" + output + "]");
  expect_own_ids();
}

TEST_F(Translation, APrefillIsAFinalMessageToContinue) {
  list();
  EXPECT_TRUE(
      messages({}, R"({"role":"user","content":"Go."},{"role":"assistant","content":"I"})")->succeeded());
  EXPECT_THAT(engine.last_text,
              HasSubstr(R"("content":"I"}],"add_generation_prompt":false,"continue_final_message":true)"));
}

TEST_F(Translation, EffortsAndBudgetsReachTheEngine) {
  list();
  responses(R"(,"reasoning":{"effort":"low"})");
  EXPECT_THAT(engine.last_text,
              HasSubstr(R"({"enable_thinking":true,"reasoning_effort":"low"},"reasoning_effort":"low")"));
  messages(R"(,"output_config":{"effort":"max"},"thinking":{"type":"enabled","budget_tokens":2048})");
  EXPECT_THAT(engine.last_text, HasSubstr(R"("reasoning_effort":"max","thinking_token_budget":2048)"));
  messages(R"(,"output_config":{"effort":"max"},"thinking":{"type":"disabled"})");
  EXPECT_THAT(engine.last_text, Not(HasSubstr("effort")));
}

TEST_F(Translation, AnEffortOrABudgetThatTheEngineLacksEndsNoSession) {
  std::set<std::string> known{"high"};
  engine.rejection_for = [&](const Json& body) {
    if (body.find("thinking_token_budget")) return "reasoning_config is not configured";
    const auto effort = body.find("reasoning_effort");
    return !effort || known.contains(std::string(effort->as_string())) ? "" : "Unsupported reasoning_effort";
  };
  list();
  const char* const request_fields =
      R"(,"output_config":{"effort":"max"},"thinking":{"type":"enabled","budget_tokens":2048})";
  EXPECT_TRUE(messages(request_fields)->succeeded());
  EXPECT_EQ(engine.last_body().at("reasoning_effort").as_string(), "high");
  known.clear();
  EXPECT_TRUE(messages(request_fields)->succeeded());
  EXPECT_THAT(engine.last_text, Not(HasSubstr("effort")));
}

TEST_F(Translation, OnlyAPromptThatIsTooLongIsCalledSo) {
  list();
  engine.count_tokens = [](const Json&) { return 32'760; };
  for (const char* limit : {"32000", "99999"}) {
    EXPECT_TRUE(
        chat(fmt::format(R"({{"model":"big","max_tokens":{},"messages":[{}]}})", limit, said("user", "Go.")))
            ->succeeded());
    EXPECT_EQ(complete(fmt::format(R"({{"model":"big","max_tokens":{},"prompt":"Go."}})", limit))->text(),
              "xxxxxx");
  }
}

TEST_F(Translation, CountsAreTheEnginesOwn) {
  for (const char* owner : {"vllm", "sglang"}) {
    upstreams.clear();
    list();
    FakeEngine& counting = add(owner);
    counting.owner = owner;
    counting.count_tokens = [](const Json&) { return 50'000; };
    list();
    EXPECT_THAT(messages()->body, HasSubstr("prompt is too long: 50000 tokens > 32767 maximum"));
    EXPECT_THAT(await(begin({said("user", "Go.")}))->body, HasSubstr("50000 tokens"));
    EXPECT_THAT(
        await(post("/v1/messages/count_tokens", R"({"messages":[{"role":"user","content":"你好"}]})"))->body,
        HasSubstr(":50000}"));
    counting.has_tokenize = false;
    EXPECT_EQ(await(post("/v1/responses/input_tokens", R"({"input":"Go."})"))->status, 200U);
  }
}

TEST_F(Translation, ATextOnlyEngineGetsANoteInPlaceOfAnImage) {
  engine.takes_images = false;
  list();
  const Client message =
      messages({}, R"({"role":"user","content":[{"type":"tool_result","tool_use_id":"t","content":[
      {"type":"image","source":{"type":"base64","media_type":"image/png","data":"QQ=="}},
      {"type":"document","title":"Log","source":{"type":"text","media_type":"text/plain","data":"heron"}}]}]})");
  EXPECT_THAT(engine.last_text, testing::AllOf(HasSubstr("An image is left out"), HasSubstr("Log\\nheron")));
  EXPECT_EQ(message->last().at("reprise").at("left_out").dump(), R"(["image"])");

  const Client verbatim = ask({R"({"role":"user","content":[{"type":"image_url","image_url":{"url":"data:,"}},
                                   {"type":"file","file":{"file_data":"data:text/plain;base64,aGVyb24="}}]})"});
  EXPECT_THAT(engine.last_text,
              testing::AllOf(HasSubstr("An image is left out"), HasSubstr(R"("text":"heron")")));
  EXPECT_EQ(verbatim->last().at("reprise").at("left_out").dump(), R"(["image_url"])");
}

TEST_F(Translation, ACutCallInTheHistoryGoesUpAsValidJson) {
  list();
  const std::string repaired = R"("arguments":"{\"invalid_json\":\"{\\\"city\\\":\\\"O}\"}")";
  ask({R"({"role":"assistant","tool_calls":[{"id":"1","function":{"name":"f","arguments":"{\"city\":\"O}"}}]})"});
  EXPECT_THAT(engine.last_text, HasSubstr(repaired));
  responses({}, R"([{"type":"function_call","call_id":"1","name":"f","arguments":"{\"city\":\"O}"}])");
  EXPECT_THAT(engine.last_text, HasSubstr(repaired));

  engine.canned_response = {.status = 500,
                            .body = R"({"error":{"message":"Failed to parse tool call arguments as JSON"}})",
                            .is_last = true};
  const size_t tries = engine.bodies.size();
  EXPECT_EQ(responses()->status, 400U);
  EXPECT_EQ(engine.bodies.size(), tries + 1);
}

TEST_F(Translation, StatusNamesTheFlagsThatToolsNeed) {
  engine.parses_tools = false;
  list();
  EXPECT_THAT(status_of("a").at("lacks").dump(), HasSubstr("--enable-auto-tool-choice --tool-call-parser"));
}

TEST_F(Translation, AReplyWithNoEndFailsAtTheLimit) {
  list();
  const std::string piece(size_t{64} << 10, 'x');
  for (const std::string& choice :
       {fmt::format(R"({{"delta":{{"content":"{}"}}}})", piece), call(piece, "null")}) {
    engine.canned_response = stream_of({choice});
    const std::string event =
        engine.canned_response->body.substr(0, engine.canned_response->body.find("data: [DONE]"));
    engine.canned_response = {.status = 200, .is_event_stream = true};
    while (engine.canned_response->body.size() < limits::reply_bytes + 2 * event.size())
      engine.canned_response->body += event;
    EXPECT_THAT(messages()->body, HasSubstr("over the limit of 16 MiB"));
    EXPECT_EQ(text_at(responses(R"(,"stream":true)"), "type"), "response.failed");
  }
}

}  // namespace
}  // namespace reprise::fronted
