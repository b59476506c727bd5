#include <fmt/ranges.h>

#include <random>

#include "actors/text/grammar/value_kinds.hpp"
#include "tests/actors/replies/families.hpp"

namespace reprise {
namespace {

const Chat offer{.messages = {{.content = "Hi."}},
                 .tools = R"([{"function": {"name": "now"}}, {"function": {"name": "add", "parameters": {
  "properties": {"text": {"type": "string"}, "count": {"$ref": "#/$defs/count"}, "flag": {"type": "boolean"},
                 "maybe": {"anyOf": [{"type": "string"}, {"type": "null"}]}, "list": {"type": "array"},
                 "either": {"anyOf": [{"type": "string"}, {"properties": {}}]},
                 "mode": {"enum": ["1", "2"]}, "odd": {"$ref": "elsewhere.json"}},
  "$defs": {"count": {"type": "integer"}}}}}])"};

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

std::string qwen_call(const std::vector<std::pair<std::string, std::string>>& values) {
  std::string call = "<tool_call>\n<function=add>\n";
  for (const auto& [key, value] : values)
    call += fmt::format("<parameter={}>\n{}\n</parameter>\n", key, value);
  return call + "</function>\n</tool_call>";
}

TEST(ReplyParser, UntypedValuesTakeTheirTypesFromTheSchema) {
  const std::string digits(80, '7');
  const std::vector<std::array<std::string, 3>> values{
      {"text", "12", R"("12")"},
      {"text", "", R"("")"},
      {"text", "\n a\"\\\n", R"("\n a\"\\\n")"},
      {"text", "null", R"("null")"},
      {"text", "</function>", R"("</function>")"},
      {"count", "12", "12"},
      {"count", digits, digits},
      {"count", "many", R"("many")"},
      {"flag", "True", "true"},
      {"flag", " false ", "false"},
      {"maybe", "None", "null"},
      {"maybe", "12", R"("12")"},
      {"maybe", "[1]", R"("[1]")"},
      {"mode", "1", R"("1")"},
      {"list", R"([1,"</parameter>"])", R"([1, "</parameter>"])"},
      {"list", "null", "null"},
      {"other", R"({"a":1})", R"({"a": 1})"},
      {"other", "{a}", R"("{a}")"},
      {"other", R"("a")", R"("\"a\"")"},
      {"other", digits + "x", '"' + digits + "x\""},
      {"either", "{}", "{}"},
      {"either", "1", R"("1")"},
      {"odd", "1.5", "1.5"}};
  for (const auto& [key, text, json] : values)
    EXPECT_EQ(parsed("qwen", qwen_call({{key, text}})), fmt::format(R"(«0 add {{"{}": {}}}»)", key, json));
}

TEST(ReplyParser, ReadsElementsHoweverTheyAreSpaced) {
  EXPECT_EQ(parsed("qwen", "So.\n\n" + qwen_call({}) + "\n" + qwen_call({{"count", "1"}, {"text", "a"}})),
            R"(So.«0 add {}»«1 add {"count": 1, "text": "a"}»)");
  EXPECT_EQ(parsed("qwen", "<function=add><parameter=text>a</parameter></function></tool_call>"),
            R"(«0 add {"text": "a"}»)");
  for (const char* family : {"glm45", "glm47"}) {
    EXPECT_EQ(parsed(family,
                     "<tool_call>add\n<arg_key>text</arg_key> "
                     "<arg_value>\n1\n</arg_value></tool_call><tool_call>now</tool_call>"),
              R"(«0 add {"text": "\n1\n"}»«1 now {}»)");
  }
}

TEST(ReplyParser, AMissingTagDoesNotJoinValuesOrCalls) {
  const std::string start = "<tool_call>\n<function=add>\n<parameter=text>\nx\n";
  EXPECT_EQ(parsed("qwen", start + "<parameter=count>\n1\n<parameter=list>\n[]\n</function>\n</tool_call>"),
            R"(«0 add {"text": "x", "count": 1, "list": []}»)");
  EXPECT_EQ(parsed("qwen", start + "</function>\n</tool_call>\n" + start + "</parameter>\n</tool_call>"),
            R"(«0 add {"text": "x"}»«1 add {"text": "x"}»)");
  EXPECT_EQ(parsed("qwen", qwen_call({{"text", "x\n</function>\ny"}})),
            R"(«0 add {"text": "x\n</function>\ny"}»)");
}

TEST(ReplyParser, ACallMayEndReasoningThatWasNotClosed) {
  EXPECT_EQ(parsed("qwen", "<think>\nUse\n<tool_call> so.\n\n" + qwen_call({})),
            "(Use\n<tool_call> so.)«0 add {}»");
  EXPECT_EQ(parsed("glm47", "<think>Hm.<tool_call>now</tool_call>"), "(Hm.)«0 now {}»");
  EXPECT_EQ(parsed("gemma", "<|channel>thought\nHm.<|tool_call>:now{}<tool_call|>"), "(Hm.)«0 now {}»");
}

// With no budget it would never end.
TEST(PropertyKinds, ASchemaThatTakesTooLongToReadAllowsAnyKind) {
  const JsonDocument schema(fmt::format(
      R"({{"properties": {{"a": {{"type": "string"}}}}, "anyOf": [{{"$ref": "#"}}, {{"$ref": "#"}}], "allOf": [{}]}})",
      fmt::join(std::vector<std::string_view>(200'000, "true"), ",")));
  EXPECT_EQ(grammar::PropertyKinds(schema.root()).of("a"), grammar::kind::any);
}

TEST(ReplyParser, ReadsGemmasCallsAndThoughts) {
  EXPECT_EQ(
      parsed("gemma",
             "<|channel>thought\nHm.\n<channel|>"
             R"(<|tool_call>call:add{a b:<|"|>x",}<|"|>, <|"|>c<|"|>: {d:[1.5,None,true,{}]}}<tool_call|>)"
             "<|tool_call>call:now{}<tool_call|>"),
      R"((Hm.)«0 add {"a b": "x\",}", "c": {"d": [1.5, null, true, {}]}}»«1 now {}»)");
  EXPECT_EQ(parsed("gemma", "<|channel>thought\n<channel|>Yes."), "Yes.");
  const Chat not_thinking{.messages = offer.messages,
                          .variables = R"({"opening": "<|channel>thought\n<channel|>"})"};
  EXPECT_EQ(parsed("gemma", "A<|channel>thought\nHm.<channel|>B", {}, not_thinking), "(Hm.)AB");
  EXPECT_EQ(
      parsed("gemma", R"(<|tool_call>call:add{:1,a[b]:2,url:http://x,xml:lang:<|"|>en<|"|>}<tool_call|>)"),
      R"(«0 add {"": 1, "a[b]": 2, "url": "http://x", "xml:lang": "en"}»)");
}

TEST(ReplyParser, ReadsHarmonysChannels) {
  const std::string next = "<|end|><|start|>assistant";
  const std::string thought = "<|channel|>analysis<|message|>Hm.\n" + next;
  const Chat plain{.messages = offer.messages};
  EXPECT_EQ(parsed("harmony", thought + "<|channel|>final<|message|> Yes.\n", {}, plain), "(Hm.\n) Yes.\n");
  EXPECT_EQ(parsed("harmony", "<|channel|>final <|constrain|>JSON<|message|>{}"), "{}");
  EXPECT_EQ(parsed("harmony", thought + "<|channel|>fin"), "(Hm.\n)");
  for (const std::string header :
       {" to=functions.add<|channel|>commentary json",
        "<|channel|>commentary to=functions.add <|constrain|>json",
        "<|channel|>commentary to=functions.add json", "<|channel|>analysis to=functions.add",
        "<|channel|>commentary to=functions.add<|channel|>commentary <|constrain|>json"}) {
    EXPECT_EQ(
        parsed("harmony", fmt::format(R"({}<|channel|>commentary<|message|>Wait.{}{}<|message|>{{"a":1}})",
                                      thought, next, header)),
        "(Hm.\n)Wait.«0 add {\"a\": 1}»");
  }
  const std::string unknown = "<|channel|>commentary to=functions.rm<|message|>{}";
  EXPECT_EQ(parsed("harmony", unknown), unknown);
}

TEST(ReplyParser, ACallThatIsBrokenOffHasInvalidArgumentsAndLosesNothing) {
  const std::string start = R"(<tool_call>{"name": "add", "arguments": )";
  EXPECT_EQ(parsed("hermes", start + R"({"a": "é)"), R"(«0 add {"a": "é»)");
  EXPECT_EQ(parsed("hermes", start + "{'a': 1}}</tool_call>" + now_call), "«0 add {'a': 1}}»«1 now {}»");
  EXPECT_EQ(parsed("hermes", start + R"({"a": [1 2]}}</tool_call>)"), R"(«0 add {"a": [1 2]}»)");
  EXPECT_EQ(parsed("qwen", "<tool_call><function=add><parameter=text>a</function>"),
            R"(«0 add {"text": "a</function>»)");
  EXPECT_EQ(parsed("qwen", "<tool_call><function=add><parameter=count>1"), R"(«0 add {"count": "1»)");
  EXPECT_EQ(parsed("gemma", "<|tool_call>call:add{a:[1}<tool_call|>So."), R"(So.«0 add {"a": [1}»)");
}

TEST(ReplyParser, SlipsThatLeaveNoDoubtAreMended) {
  const std::string start = R"(<tool_call>{"name": "add", "arguments": )";
  EXPECT_EQ(parsed("hermes", start + "{\"a\": \"1\n2\"}</tool_call>"), R"(«0 add {"a": "1\n2"}»)");
  EXPECT_EQ(parsed("hermes", start + "{\"a\": \"1 \\\n2\"}}"), R"(«0 add {"a": "1 \\\n2"}»)");
  EXPECT_EQ(parsed("hermes", start + R"({}, "id": "x"} So.)"), "So.«0 add {}»");
}

TEST(ReplyParser, ArgumentsComeAsTheyAreWritten) {
  const std::vector<std::array<std::string, 3>> starts{
      {"hermes", R"(<tool_call>{"name": "add", "arguments": {"text": ")", R"({"text": ")"},
      {"llama", R"({"name": "add", "parameters": {"text": ")", R"({"text": ")"},
      {"mistral", R"([TOOL_CALLS][{"name": "add", "arguments": {"text": ")", R"({"text": ")"},
      {"devstral", R"([TOOL_CALLS]add[ARGS]{"text": ")", R"({"text": ")"},
      {"qwen", "<tool_call>\n<function=add>\n<parameter=maybe>\n", R"({"maybe": ")"},
      {"qwen", "<tool_call>\n<function=add>\n<parameter=list>\n[\"", R"({"list": [")"},
      {"glm47", "<tool_call>add<arg_key>text</arg_key><arg_value>", R"({"text": ")"},
      {"gemma", R"(<|tool_call>call:add{text:<|"|>)", R"({"text": ")"},
      {"harmony", R"(<|channel|>commentary to=functions.add<|message|>{"text": ")", R"({"text": ")"}};
  const std::string line(100, 'x');
  for (const auto& [family, start, json] : starts) {
    toy::ToyCall call(family, offer);
    EXPECT_THAT(call.write(start + line).whole.tool_calls,
                testing::ElementsAre(ToolCallDelta{0, "add", json + line}))
        << family;
    EXPECT_EQ(call.write("y").whole.tool_calls.at(0).arguments, json + line + "y") << family;
  }
}

TEST(ReplyParser, WhatIsNotACallStaysText) {
  for (const std::string reply :
       {" a \n", "<tool_", "a\n<tool_call>\n", R"(<tool_call>{"name": "rm", "arguments": {}}</tool_call>)",
        R"(<tool_call>{"name": "add",}</tool_call> )",
        R"(<tool_call>{"name": "add", "arguments": [1]}</tool_call>)",
        R"(<tool_call>{"name": "add", "a": 1})", "[TOOL_CALLS][]", "[TOOL_CALLS]now",
        "[TOOL_CALLS]rm[ARGS]{}", "<tool_call><function=rm></function>", "<|tool_call>call:add(1)",
        "<|python_tag|>print(1)", R"( {"name": "Ada"})", "\n<thin"}) {
    for (const auto& [family, calls] : toy::families) {
      if (family == "harmony" || (family == "glm45" && reply.starts_with('\n'))) continue;
      EXPECT_EQ(parsed(family, reply), reply) << family;
    }
  }
  EXPECT_EQ(parsed("hermes", now_call, {.tool_choice = {ToolChoice::Mode::none}}), now_call);
  EXPECT_EQ(parsed("hermes", now_call, {}, {.messages = offer.messages}), now_call);
}

TEST(ReplyParser, ReadsReasoning) {
  EXPECT_EQ(parsed("hermes", "<think>\nOne.\n\nTwo <\n</think>\n\n Three."), "(One.\n\nTwo <) Three.");
  EXPECT_EQ(parsed("hermes", "\n<think>" + now_call + "</think>" + now_call), "(" + now_call + ")«0 now {}»");
  EXPECT_EQ(parsed("hermes", "<think>Cut </thi"), "(Cut </thi)");
  EXPECT_EQ(parsed("hermes", "Use <think>."), "Use <think>.");
  EXPECT_EQ(parsed("glm45", "\nYes."), "Yes.");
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

TEST(ReplyParser, AStopStringBeforeTheLeastNumberOfTokensIsText) {
  toy::ToyCall call("llama", offer, {.stop = {"ab"}, .min_tokens = 4});
  EXPECT_EQ(summary(call.write("ab-ab-").whole), "ab-|ab");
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
                                       "<function=add>",
                                       "<parameter=maybe>",
                                       "<parameter=list>",
                                       "</parameter>",
                                       "</function>",
                                       "add",
                                       "<arg_key>a</arg_key><arg_value>",
                                       "</arg_value>",
                                       "<|tool_call>call:add{",
                                       "a:",
                                       "}",
                                       R"(<|"|>)",
                                       "<tool_call|>",
                                       "<|channel|>final<|message|>",
                                       "<|end|>",
                                       " to=functions.now<|channel|>commentary<|message|>",
                                       R"({"name":"add","arguments":{)",
                                       R"({"name":"now","parameters":{}})"};
  std::mt19937 random(1);
  const std::map<std::string, std::string> in_a_call{
      {"hermes", "<tool_call>"},
      {"mistral", "[TOOL_CALLS]["},
      {"qwen", "<function=add><parameter=a>"},
      {"glm47", "<tool_call>add<arg_key>a</arg_key><arg_value>"},
      {"gemma", "<|tool_call>call:add{"}};
  for (const auto& [family, calls] : toy::families) {
    for (int trial = 0; trial < 100; ++trial) {
      std::string reply = trial % 2 == 0 && in_a_call.contains(family) ? in_a_call.at(family) : "";
      for (int part = 0; part < 7; ++part) reply += parts[random() % parts.size()];
      parsed(family, reply, {.stop = {"HALT", " \n"}});
    }
  }
}

TEST(ReplyParser, ReasoningTokensIncludeTheMarkers) {
  const std::string thought = "<think>\nHm.\n</think>";
  toy::ToyCall call("hermes", offer);
  EXPECT_EQ(call.write(thought + "\n\nYes.<|im_end|>").backend.usage({}).reasoning_tokens,
            call.encode(thought).size());
}

// Loading renders dozens of probes, so with a full step limit a runaway template would take a minute.
TEST(ReplyFormat, ATemplateProbeHasALowStepLimit) {
  const auto looping = [](int passes) {
    return ChatTemplate::from_source("{% for i in range(" + std::to_string(passes) +
                                     ") %}{{ i if i < 0 }}{% endfor %}<think>");
  };
  EXPECT_TRUE(ReplyFormat::detect(looping(100), *toy::model()->tokenizer).reasoning);
  EXPECT_FALSE(ReplyFormat::detect(looping(99'999), *toy::model()->tokenizer).reasoning);
  EXPECT_EQ(looping(99'999).render(offer, {}).text, "<think>");
}

}  // namespace
}  // namespace reprise
