#include "actors/text/tokenizer/post_processor.hpp"

#include "actors/text/tokenizer/settings.hpp"

namespace reprise::tokenizing {
namespace {

Token read_special_token(const Json& id, uint32_t vocabulary_size) {
  if (id.as_uint32() >= vocabulary_size) throw id.invalid("is not in the vocabulary");
  return id.as_uint32();
}

PostProcessor read_template(const Json& step, uint32_t vocabulary_size) {
  PostProcessor post_processor;
  size_t texts = 0;
  for (const Json& piece : step.at("single").items()) {
    if (piece.find("Sequence")) {
      ++texts;
      continue;
    }
    const std::string_view name = piece.at("SpecialToken").at("id").as_string();
    for (const Json& id : step.at("special_tokens").at(name).at("ids").items()) {
      (texts == 0 ? post_processor.opening : post_processor.closing)
          .push_back(read_special_token(id, vocabulary_size));
    }
  }
  if (texts != 1) throw step.at("single").invalid("must hold the text exactly once");
  return post_processor;
}

PostProcessor read_roberta(const Json& step, uint32_t vocabulary_size) {
  const auto id_of = [&](std::string_view name) {
    const std::vector<Json> pair = step.at(name).items();
    if (pair.size() != 2) throw step.at(name).invalid("must be a token and its id");
    return read_special_token(pair[1], vocabulary_size);
  };
  return {.opening = {id_of("cls")}, .closing = {id_of("sep")}};
}

}  // namespace

PostProcessor PostProcessor::read(const std::optional<Json>& settings, uint32_t vocabulary_size) {
  std::optional<PostProcessor> post_processor;
  for (const Json& step : steps_of(settings, "processors")) {
    const std::string_view type = step.at("type").as_string();
    if (type == "ByteLevel") continue;  // It changes offsets, not tokens.
    if (post_processor) throw step.invalid("is a second step that adds tokens, which is not supported");
    if (type == "TemplateProcessing") {
      post_processor = read_template(step, vocabulary_size);
    } else if (type == "RobertaProcessing") {
      post_processor = read_roberta(step, vocabulary_size);
    } else {
      throw unsupported(step.at("type"));
    }
  }
  return post_processor.value_or(PostProcessor{});
}

Tokens PostProcessor::apply(const Tokens& text) const {
  Tokens tokens;
  tokens.reserve(opening.size() + text.size() + closing.size());
  for (const Tokens* part : {&opening, &text, &closing})
    tokens.insert(tokens.end(), part->begin(), part->end());
  return tokens;
}

}  // namespace reprise::tokenizing
