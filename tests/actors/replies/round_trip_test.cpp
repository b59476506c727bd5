#include <cstdlib>

#include "actors/text/reply/syntax.hpp"
#include "schema/util/file.hpp"
#include "tests/actors/replies/enforced.hpp"

namespace reprise::round_trip {
namespace {

const Chat offer{
    .messages = {{.content = "Hi."}},
    .tools = R"([{"type": "function", "function": {"name": "edit", "description": "Edits.", "strict": true,
  "parameters": {"type": "object", "required": ["all", "count", "text"], "properties": {
    "all": {"type": "boolean"}, "count": {"type": "integer"}, "mode": {"type": "string", "enum": ["1", "fast"]},
    "range": {"type": "object", "properties": {"ends": {"type": "array", "items": {"type": "number"}}, "unit": {"type": "string"}}},
    "text": {"type": "string"}}}}},
  {"type": "function", "function": {"name": "now", "description": "Tells.", "parameters": {"type": "object", "properties": {}}}}])",
    .variables = R"({"enable_thinking": true})"};

const ToolCall edit{
    "call0001a", "edit",
    R"({"all": true, "count": 3, "mode": "1", "range": {"ends": [1.5, 2], "unit": "é"}, "text": " a \"b\"\n<c>\n"})"};
const ToolCall now{"call0002a", "now", "{}"};

std::string prompt_for(const TextModel& model, const std::optional<ChatMessage>& answer) {
  Chat chat = offer;
  if (answer) chat.messages.push_back(*answer);
  for (const ToolCall& call : answer ? answer->tool_calls : std::vector<ToolCall>())
    chat.messages.push_back({.role = Role::tool, .content = "Done.", .tool_call_id = call.id});
  return model.chat_template->render(chat, {}).text;
}

/// What the template writes for `answer` must be allowed by the grammar, and be parsed into a message that it
/// writes in the same way. Then a reply that is sent back is a cache hit.
void expect_round_trip(const std::shared_ptr<const TextModel>& model, const ChatMessage& answer,
                       std::string_view end_of_turn) {
  const std::string before = prompt_for(*model, std::nullopt);
  const std::string after = prompt_for(*model, answer);
  ASSERT_THAT(after, testing::StartsWith(before));
  const std::string reply =
      after.substr(before.size(), after.find(end_of_turn, before.size()) - before.size());
  SCOPED_TRACE(reply);
  EXPECT_TRUE(enforced::matches({model, offer}, reply));
  if (answer.content.empty()) {
    const Generation required{.tool_choice = {ToolChoice::Mode::required}};
    EXPECT_TRUE(
        enforced::matches({model, offer, required}, reply.substr(0, reply.find_last_not_of('\n') + 1)));
  }

  toy::ToyCall call(model, offer);
  const Delta& parsed = call.write(reply + "<|im_end|>").whole;
  EXPECT_EQ(parsed.finish, Finish::tool_calls);
  ASSERT_EQ(parsed.tool_calls.size(), answer.tool_calls.size());
  ChatMessage resent{.role = Role::assistant, .content = parsed.text, .reasoning = parsed.reasoning};
  for (const ToolCallDelta& made : parsed.tool_calls) {
    EXPECT_EQ(made.arguments, answer.tool_calls[made.index].arguments);
    resent.tool_calls.push_back({answer.tool_calls[made.index].id, made.name, made.arguments});
  }
  EXPECT_EQ(prompt_for(*model, resent), after);
}

void expect_round_trips(const std::shared_ptr<const TextModel>& model, std::string_view end_of_turn) {
  SCOPED_TRACE(model->name);
  const ReplyFormat& format = model->reply_format;
  ASSERT_NE(format.calls, nullptr);
  ChatMessage answer{
      .role = Role::assistant, .reasoning = format.reasoning != nullptr ? "Hm." : "", .tool_calls = {edit}};
  expect_round_trip(model, answer, end_of_turn);
  if (!format.has_parallel_calls) return;
  answer.tool_calls.push_back(now);
  expect_round_trip(model, answer, end_of_turn);
  answer.content = "Wait.";
  expect_round_trip(model, answer, end_of_turn);
}

TEST(RoundTrip, EveryFamilysReplyComesBackAsItWasWritten) {
  for (const auto& [family, calls] : toy::families) expect_round_trips(toy::family(family), "<|im_end|>");
}

TEST(RoundTrip, SoDoThoseOfThePublishedTemplates) {
  const char* folder =
      std::getenv("REPRISE_EXTRA_TEMPLATES");  // NOLINT(concurrency-mt-unsafe): no thread has started
  if (folder == nullptr) GTEST_SKIP() << "set REPRISE_EXTRA_TEMPLATES to llama.cpp's models/templates";
  const std::vector<std::array<std::string, 3>> published{
      {"Qwen3-Coder", "qwen_xml", "<|im_end|>"},
      {"Qwen3.5-4B", "qwen_xml", "<|im_end|>"},
      {"NVIDIA-Nemotron-3-Nano-30B-A3B-BF16", "qwen_xml", "<|im_end|>"},
      {"StepFun3.5-Flash", "qwen_xml", "<|im_end|>"},
      {"GLM-4.6", "glm45", "<|observation|>"},
      {"GLM-4.7-Flash", "glm47", "<|observation|>"},
      {"google-gemma-4-31B-it", "gemma4", "<|tool_response>"},
      {"openai-gpt-oss-120b", "harmony", "<|call|>"},
      {"Qwen-Qwen2.5-7B-Instruct", "hermes", "<|im_end|>"},
      {"Qwen-Qwen3-0.6B", "hermes", "<|im_end|>"},
      {"meta-llama-Llama-3.1-8B-Instruct", "llama3_json", "<|eot_id|>"},
      {"Mistral-Small-3.2-24B-Instruct-2506", "mistral", "<|im_end|>"}};
  for (const auto& [name, syntax, end_of_turn] : published) {
    const auto model =
        toy::model_with_template(name, read_file(std::filesystem::path(folder) / (name + ".jinja")));
    expect_round_trips(model, end_of_turn);
    EXPECT_TRUE(model->reply_format.calls != nullptr && model->reply_format.calls->name == syntax) << name;
  }
}

}  // namespace
}  // namespace reprise::round_trip
