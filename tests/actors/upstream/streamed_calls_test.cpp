#include "actors/session/backends/upstream/chunk_reader.hpp"
#include "schema/util/json_strings.hpp"
#include "tests/actors/upstream/upstream_fleet.hpp"

namespace reprise::fronted {
namespace {

/// The choice of a chunk with a piece of a call. It has an id if it has a name.
std::string call_piece(int index, std::string_view name, std::string_view arguments) {
  return fmt::format(
      R"({{"delta":{{"tool_calls":[{{"index":{},"id":"{}","function":{{"name":"{}","arguments":{}}}}}]}}}})",
      index, name, name, json_string(arguments));
}

std::string text_piece(std::string_view text) {
  return fmt::format(R"({{"delta":{{"content":{}}}}})", json_string(text));
}

std::string event_of(std::string_view choice) {
  return fmt::format("data: {{\"choices\":[{}]}}\n\n", choice);
}

/// What the reader gives after each choice, and then at the end, as `text` or `index:name:arguments`.
std::vector<std::string> given_for(const std::vector<std::string>& choices,
                                   std::string_view reason = "tool_calls") {
  ChunkReader reader(1);
  std::vector<std::string> given;
  const auto note = [&](const std::vector<Delta>& deltas) {
    std::vector<std::string> parts;
    for (const Delta& delta : deltas) {
      if (!delta.text.empty()) parts.push_back(delta.text);
      for (const ToolCallDelta& piece : delta.tool_calls)
        parts.push_back(fmt::format("{}:{}:{}", piece.index, piece.name, piece.arguments));
    }
    given.push_back(fmt::to_string(fmt::join(parts, "|")));
  };
  for (const std::string& choice : choices) note(reader.read(event_of(choice)));
  reader.read(event_of(fmt::format(R"({{"finish_reason":"{}"}})", reason)));
  note(reader.finish(100, {}));
  return given;
}

TEST(ChunkReader, PiecesPassAsTheyComeButTheLastWaitsForWhatFollows) {
  EXPECT_THAT(
      given_for({text_piece("So"), call_piece(0, "f", ""), call_piece(0, "", R"({"a":)"),
                 call_piece(0, "", "1}"), text_piece("\n"), call_piece(1, "g", "{"), call_piece(1, "", "}"),
                 text_piece("Done"), text_piece(".")}),
      testing::ElementsAre("So", "", R"(0:f:{"a":)", "", "", "0::1}|\n|1:g:{", "", "1::}|Done", ".", ""));
}

TEST(ChunkReader, InterleavedCallsAndTextComeOneAfterAnother) {
  EXPECT_THAT(given_for({call_piece(0, "f", "{"), call_piece(1, "g", R"({"b")"), text_piece("Hm"),
                         call_piece(0, "", "}"), call_piece(1, "", ":2}"), call_piece(2, "h", "")}),
              testing::ElementsAre("0:f:{", "", "", R"(0::}|Hm|1:g:{"b")", "", "1:::2}", "2:h:{}"));
}

TEST(ChunkReader, WhatAnEngineAddsToCloseACutCallIsLeftOut) {
  EXPECT_THAT(given_for({call_piece(0, "f", R"({"a":["rm -r /)"), call_piece(0, "", R"("]})")}, "length"),
              testing::ElementsAre(R"(0:f:{"a":["rm -r /)", "", ""));
}

using StreamedCalls = Fleet;

TEST_F(StreamedCalls, TwentyPiecesAreTwentyEventsAndTheFirstIsTheFirstToken) {
  FakeEngine& engine = add("a");
  engine.step_time = std::chrono::milliseconds(250);
  list();
  scheduler.run_for(std::chrono::seconds(10));
  engine.canned_events.assign(20, event_of(call_piece(0, "", "line ")));
  engine.canned_events.front() = event_of(call_piece(0, "edit", R"({"input":"first )"));
  engine.canned_events.back() = event_of(call_piece(0, "", R"(last"})"));
  engine.canned_events.push_back(event_of(R"({"finish_reason":"tool_calls"})"));

  struct Case {
    const char* route;
    const char* members;
    const char* event;
  };
  for (const auto& [route, members, event] : std::vector<Case>{
           {"/v1/messages", R"("messages":[{"role":"user","content":"Go."}])", "input_json_delta"},
           {"/v1/responses", R"("input":"Go.")", "response.function_call_arguments.delta"},
           {"/v1/responses", R"("input":"Go.","tools":[{"type":"custom","name":"edit"}])",
            "response.custom_tool_call_input.delta"}}) {
    const Client reply = post(route, fmt::format(R"({{"stream":true,{}}})", members));
    const auto events = [&] {
      return std::ranges::count_if(
          reply->documents, [&](const JsonDocument& sent) { return sent.root().dump().contains(event); });
    };
    scheduler.run_for(std::chrono::milliseconds(2400));
    EXPECT_EQ(events(), 10) << event;
    await(reply);
    EXPECT_EQ(events(), 20) << event;
  }
  EXPECT_EQ(metric("reprise_time_to_first_token_seconds_count"), 3);
  EXPECT_LT(metric("reprise_time_to_first_token_seconds_sum"), 3 * 0.5);
}

}  // namespace
}  // namespace reprise::fronted
