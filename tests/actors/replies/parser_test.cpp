#include <random>

#include "tests/actors/replies/families.hpp"

namespace reprise {
namespace {

const Chat offer{.messages = {{.content = "Hi."}},
                 .tools = R"([{"function": {"name": "add"}}, {"function": {"name": "now"}}])"};

std::string summary(const Delta& reply) {
  std::string text = reply.reasoning.empty() ? "" : "(" + reply.reasoning + ")";
  text += reply.text;
  for (const ToolCallDelta& call : reply.tool_calls)
    text += fmt::format("«{} {} {}»", call.index, call.name, call.arguments);
  return text + (reply.stop_string.empty() ? "" : "|" + reply.stop_string);
}

/// The summary of a reply, which must be the same however it is cut.
std::string parsed(const std::string& family, std::string_view reply, const Generation& generation = {},
                   const Chat& chat = offer) {
  const toy::ToyCall toy_call(family, chat);
  const auto rules = std::make_shared<const ReplyRules>(
      ReplyRules::of({.prompt = chat, .generation = generation}, toy_call.state->history.tokens(),
                     toy_call.model->reply_format, *toy_call.model->tokenizer));
  const auto in_pieces = [&](size_t first_bytes, size_t later_bytes) {
    ReplyParser parser(rules);
    Delta whole;
    parser.push(reply.substr(0, first_bytes), whole);
    for (size_t at = first_bytes; at < reply.size(); at += later_bytes)
      parser.push(reply.substr(at, later_bytes), whole);
    parser.finish(Finish::stop, whole);
    EXPECT_EQ(whole.finish, whole.tool_calls.empty() ? Finish::stop : Finish::tool_calls);
    return summary(whole);
  };
  std::string uncut = in_pieces(reply.size(), 1);
  EXPECT_EQ(in_pieces(0, 1), uncut) << reply;
  for (size_t cut = 1; cut < reply.size(); ++cut) EXPECT_EQ(in_pieces(cut, reply.size()), uncut) << reply;
  return uncut;
}

const std::string add_call =
    "<tool_call>\n{\"name\": \"add\", \"arguments\": {\"a\": 1, \"b\": 2}}\n</tool_call>";
const std::string now_call = "<tool_call>\n{\"name\": \"now\", \"arguments\": {}}\n</tool_call>";

TEST(ReplyParser, ReadsTaggedCalls) {
  EXPECT_EQ(parsed("hermes", add_call), R"(«0 add {"a": 1, "b": 2}»)");
  EXPECT_EQ(parsed("hermes", "Oui, é€.\n" + now_call + "\n" + now_call + "\n"),
            "Oui, é€.«0 now {}»«1 now {}»");
  EXPECT_EQ(parsed("hermes", now_call + "\nDone."), "Done.«0 now {}»");
  EXPECT_EQ(parsed("inlined", R"(<tool_call>{"arguments":"{\"a\":1}","name":"add"})"), R"(«0 add {"a": 1}»)");
  EXPECT_EQ(
      parsed("hermes", R"(<tool_call>{"name":"add","arguments":{"a":"}</tool_call>\",:"}}</tool_call>)"),
      R"(«0 add {"a": "}</tool_call>\",:"}»)");
  EXPECT_EQ(parsed("hermes", "<tool_call>{oops " + now_call), "<tool_call>{oops«0 now {}»");
  EXPECT_EQ(parsed("hermes", now_call + add_call + "x", {.parallel_tool_calls = false}), "«0 now {}»");
}

TEST(ReplyParser, ReadsTheCallsOfLlamaAndMistral) {
  const std::string bare = R"({"name": "add", "parameters": {"a": 1}})";
  EXPECT_EQ(parsed("llama", "\n" + bare + bare), R"(«0 add {"a": 1}»)") << "its template takes one call";
  EXPECT_EQ(parsed("llama", "<|python_tag|>" + bare), R"(«0 add {"a": 1}»)");
  EXPECT_EQ(parsed("llama", "Write " + bare), "Write " + bare);
  EXPECT_EQ(parsed("llama", R"({"name": "now"})"), R"({"name": "now"})");
  EXPECT_EQ(
      parsed("mistral", R"([TOOL_CALLS] [{"name": "now", "arguments": {}, "id": "x"}, {"name": "add"}])"),
      "«0 now {}»«1 add {}»");
  EXPECT_EQ(parsed("devstral", R"(Hm.[TOOL_CALLS]now[ARGS]{}[TOOL_CALLS]add[CALL_ID]x[ARGS]{"a":[1]})"),
            R"(Hm.«0 now {}»«1 add {"a": [1]}»)");
}

TEST(ReplyParser, WhatIsNotACallStaysText) {
  for (const std::string reply :
       {" a \n", "<tool_", "a\n<tool_call>\n", R"(<tool_call>{"name": "add", "arguments": {"a": "é)",
        R"(<tool_call>{"name": "rm", "arguments": {}}</tool_call>)",
        R"(<tool_call>{"name": "add",}</tool_call> )",
        R"(<tool_call>{"name": "add", "arguments": [1]}</tool_call>)",
        R"(<tool_call>{"name": "add", "a": 1})", R"(<tool_call>{"name": "now"} or so)", "[TOOL_CALLS][]",
        "[TOOL_CALLS]now", "[TOOL_CALLS]rm[ARGS]{}", R"([TOOL_CALLS][{"name": "now"}, 3])",
        "<|python_tag|>print(1)", R"( {"name": "Ada"})", "\n<thin"}) {
    for (const auto& [family, calls] : toy::families) EXPECT_EQ(parsed(family, reply), reply) << family;
  }
  EXPECT_EQ(parsed("hermes", now_call, {.tool_choice = {ToolChoice::Mode::none}}), now_call);
  EXPECT_EQ(parsed("hermes", now_call, {}, {.messages = offer.messages}), now_call);
}

TEST(ReplyParser, ReadsReasoning) {
  EXPECT_EQ(parsed("hermes", "<think>\nOne.\n\nTwo <\n</think>\n\n Three."), "(One.\n\nTwo <) Three.");
  EXPECT_EQ(parsed("hermes", "\n<think>" + now_call + "</think>" + now_call), "(" + now_call + ")«0 now {}»");
  EXPECT_EQ(parsed("hermes", "<think>Cut </thi"), "(Cut </thi)");
  EXPECT_EQ(parsed("hermes", "Use <think>."), "Use <think>.");
  EXPECT_EQ(parsed("llama", "<think>a</think>"), "<think>a</think>");
  Chat chat = offer;
  chat.variables = R"({"opening": "<think>\n"})";
  EXPECT_EQ(parsed("hermes", "Hm.\n</think>\n\nYes.", {}, chat), "(Hm.)Yes.");
  chat.variables = R"({"opening": "<think>\n\n</think>\n\n"})";
  EXPECT_EQ(parsed("hermes", "<think>", {}, chat), "<think>");
}

TEST(ReplyParser, StopStringsEndOnlyText) {
  const Generation halt{.stop = {"HALT", "name"}};
  EXPECT_EQ(parsed("hermes", "go HALTx" + now_call, halt), "go |HALT");
  EXPECT_EQ(parsed("hermes", "<think>HALT</think>HAM HA", halt), "(HALT)HAM HA");
  EXPECT_EQ(parsed("hermes", "HA" + now_call + "LT HALT", halt), "HALT «0 now {}»|HALT");
  EXPECT_EQ(parsed("hermes", "A\x85 \xF0\x9F\x99\x82\xE2\x82"), "A\uFFFD 🙂\uFFFD");
}

TEST(ReplyParser, AnyJumbleReadsTheSameHoweverItIsCut) {
  const std::vector<std::string> parts{"<think>",
                                       "</think>",
                                       "<tool_call>",
                                       "</tool_call>",
                                       "[TOOL_CALLS]",
                                       "now[ARGS]",
                                       "<|python_tag|>",
                                       "{}",
                                       "\n",
                                       " ",
                                       "<",
                                       "[",
                                       "]",
                                       "{",
                                       "\"",
                                       "HA",
                                       "LT",
                                       "\xE2\x82",
                                       R"({"name":"now","parameters":{}})"};
  std::mt19937 random(1);
  for (const char* family : {"hermes", "llama", "mistral", "devstral"}) {
    for (int trial = 0; trial < 100; ++trial) {
      std::string reply;
      for (int part = 0; part < 7; ++part) reply += parts[random() % parts.size()];
      parsed(family, reply, {.stop = {"HALT", " \n"}});
    }
  }
}

TEST(ReplyParser, AReplyComesBackAsTheTokensThatTheModelWrote) {
  const std::vector<std::pair<std::string, std::string>> replies{
      {"hermes", "<think>\nHm.\n</think>\n\nWait.\n\n" + add_call + "\n" + now_call},
      {"inlined", "Wait.\n\n" + add_call + "\n\n" + now_call},
      {"llama", R"({"name": "add", "parameters": {"a": [1.5, "é\n"]}})"},
      {"mistral",
       R"([TOOL_CALLS][{"name": "now", "arguments": {}}, {"name": "add", "arguments": {"a": 1}}])"},
      {"devstral", R"([TOOL_CALLS]add[ARGS]{"a": 1}[TOOL_CALLS]now[ARGS]{})"}};
  for (const auto& [family, text] : replies) {
    toy::ToyCall first(family, offer);
    Tokens written = first.state->history.tokens();
    for (const Token token : first.encode(text + "<|im_end|>")) {
      written.push_back(token);
      if (!first.finished()) first.take(token, token == toy::end_of_message ? Finish::stop : Finish::none);
    }
    ASSERT_EQ(first.whole.finish, Finish::tool_calls) << family;
    EXPECT_EQ(first.backend.usage({}).reasoning_tokens,
              family == "hermes" ? first.encode("<think>\nHm.\n</think>").size() : 0);

    Chat chat = offer;
    chat.messages.push_back(
        {.role = Role::assistant, .content = first.whole.text, .reasoning = first.whole.reasoning});
    for (const ToolCallDelta& call : first.whole.tool_calls)
      chat.messages.back().tool_calls.push_back({fmt::format("c{}", call.index), call.name, call.arguments});
    Tokens resent = toy::ToyCall(family, chat).state->history.tokens();
    resent.resize(written.size());
    EXPECT_EQ(resent, written) << family;
  }
}

// Loading renders dozens of probes, so with a full step limit a runaway template would take a minute.
TEST(ReplyFormat, ATemplateProbeHasALowStepLimit) {
  const auto looping = [](int passes) {
    return ChatTemplate::from_source("{% for i in range(" + std::to_string(passes) +
                                     ") %}{{ i if i < 0 }}{% endfor %}<think>");
  };
  EXPECT_TRUE(ReplyFormat::detect(looping(100), *toy::model()->tokenizer).has_reasoning);
  EXPECT_FALSE(ReplyFormat::detect(looping(99'999), *toy::model()->tokenizer).has_reasoning);
  EXPECT_EQ(looping(99'999).render(offer, {}).text, "<think>");
}

}  // namespace
}  // namespace reprise
