// Prints, as JSON, what a folder or a GGUF file says of a model's text, and the tokens of a chat of one
// message.
//
//     describe_text MODEL MESSAGE [TOOLS]

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <iostream>

#include "actors/text/gguf/gguf_text_model.hpp"
#include "actors/text/reply/syntax.hpp"
#include "gpu/model/gguf/gguf_parts.hpp"
#include "schema/util/json_writer.hpp"

namespace reprise {
namespace {

void write_chat(JsonWriter& json, const TextModel& model, const Chat& chat) {
  if (!model.chat_template) return;
  const PromptText prompt = model.chat_template->render(chat, {});
  json.field("prompt", prompt.text);
  json.key("tokens").raw(fmt::to_string(model.tokenizer->encode(prompt, AddSpecialTokens::no)));
}

void write_format(JsonWriter& json, const ReplyFormat& format) {
  json.field("calls", format.calls != nullptr ? format.calls->name : "");
  json.field("reasoning", format.reasoning != nullptr ? format.reasoning->open : "");
  json.key("call_tokens").raw(fmt::to_string(format.call_tokens));
  json.key("reasoning_tokens").raw(fmt::to_string(format.reasoning_tokens));
}

void write_sampling(JsonWriter& json, const Sampling& sampling) {
  json.field("temperature", sampling.temperature);
  json.field("top_k", sampling.top_k);
  json.field("top_p", sampling.top_p);
  json.field("min_p", sampling.min_p);
  json.field("repetition_penalty", sampling.repetition_penalty);
}

void print_text_model(const std::vector<std::string>& arguments) {
  const std::filesystem::path path = arguments.at(0);
  const auto model =
      is_gguf(path) ? text_model_from_gguf({}, GgufHeader::load(path), 0) : TextModel::load({}, path, 0);
  const Chat chat{.messages = {{.content = arguments.at(1)}},
                  .tools = arguments.size() > 2 ? arguments[2] : ""};
  JsonWriter json;
  json.object([&] {
    json.field("digest", model->text_digest);
    json.key("end_tokens").raw(fmt::to_string(model->end_tokens));
    json.key("sampling").object([&] { write_sampling(json, model->default_sampling); });
    json.key("format").object([&] { write_format(json, model->reply_format); });
    write_chat(json, *model, chat);
  });
  std::cout << json.text() << '\n';
}

}  // namespace
}  // namespace reprise

int main(int count, char** arguments) try {
  reprise::print_text_model({arguments + 1, arguments + count});
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
