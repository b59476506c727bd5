#include "actors/text/text_model.hpp"

#include <gmock/gmock.h>

#include <fstream>
#include <map>

#include "actors/text/reply/reply_rules.hpp"
#include "actors/text/reply/syntax.hpp"
#include "tests/error_of.hpp"
#include "tests/support/scratch_folder.hpp"
#include "tests/support/toy_model.hpp"

namespace reprise {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// The toy tokenizer with one more control token, and these other files.
std::shared_ptr<const TextModel> model_with(const std::map<std::string, std::string>& files) {
  const ScratchFolder folder;
  std::ofstream(folder.file("tokenizer.json")) << toy::tokenizer_json();
  for (const auto& [name, content] : files) std::ofstream(folder.file(name)) << content;
  return TextModel::load("model", folder.file(""), 4096);
}

ReplyRules rules_for(const TextModel& model, const Chat& chat, const ToolChoice& choice = {}) {
  const Tokens prompt = model.tokenizer->encode(model.chat_template->render(chat, {}), AddSpecialTokens::no);
  return ReplyRules::of({.prompt = chat, .generation = {.tool_choice = choice}}, prompt, model.reply_format,
                        *model.tokenizer);
}

const Chat greeting{.messages = {{.content = "Hi."}}};
const Chat greeting_with_tools{.messages = greeting.messages, .tools = R"([{"function": {"name": "now"}}])"};

TEST(TextModel, EndTokensComeFromEveryFileAndFromANestedTextConfig) {
  const auto model =
      model_with({{"config.json", R"({"eos_token_id": 1, "text_config": {"eos_token_id": 2}})"},
                  {"generation_config.json", R"({"eos_token_id": [1, 3]})"},
                  {"tokenizer_config.json", R"({"eos_token": "<|im_end|>"})"}});
  EXPECT_THAT(model->end_tokens, ElementsAre(1, 2, 3, toy::end_of_message));
}

// SmolLM3's template is of this kind.
TEST(TextModel, ATemplateThatShowsToolsButNoCallsHasTaggedCalls) {
  const auto model = model_with({{"chat_template.jinja", R"(
{% for tool in tools or [] %}{{ tool | string }}{% endfor %}
{% for m in messages %}{% generation %}{{ m.content }}{% endgeneration %}{% endfor %})"}});
  EXPECT_EQ(model->reply_format.calls->name, "hermes");
  EXPECT_THAT(rules_for(*model, greeting_with_tools).tools, ElementsAre(testing::Key("now")));
}

TEST(TextModel, ToolsAreRefusedIfCallsCouldNotBeParsed) {
  const auto model = model_with({{"chat_template.jinja", R"({{ tools | tojson }}
{% for m in messages %}{{ m.content }}{% for call in m.tool_calls %}
<invoke name="{{ call.function.name }}">{{ call.function.arguments.values() | join }}</invoke>
{% endfor %}{% endfor %})"}});
  using Mode = ToolChoice::Mode;
  for (const ToolChoice& choice : {ToolChoice{}, ToolChoice{Mode::none}, ToolChoice{Mode::required}}) {
    EXPECT_THAT(error_of([&] { rules_for(*model, greeting_with_tools, choice); }),
                HasSubstr("tool calls in a format that is not supported"));
  }
  EXPECT_NO_THROW(rules_for(*model, greeting));
}

}  // namespace
}  // namespace reprise
