#include "actors/text/tokenizer/framing.hpp"

#include "actors/text/tokenizer/settings.hpp"

namespace reprise::tokenizing {
namespace {

Token read_frame_token(const Json& id, uint32_t vocabulary_size) {
  if (id.as_uint32() >= vocabulary_size) throw id.invalid("is not in the vocabulary");
  return id.as_uint32();
}

Frame read_template(const Json& step, uint32_t vocabulary_size) {
  Frame frame;
  size_t texts = 0;
  for (const Json& piece : step.at("single").items()) {
    if (piece.find("Sequence")) {
      ++texts;
      continue;
    }
    const std::string_view name = piece.at("SpecialToken").at("id").as_string();
    for (const Json& id : step.at("special_tokens").at(name).at("ids").items()) {
      (texts == 0 ? frame.opening : frame.closing).push_back(read_frame_token(id, vocabulary_size));
    }
  }
  if (texts != 1) throw step.at("single").invalid("must hold the text exactly once");
  return frame;
}

Frame read_roberta(const Json& step, uint32_t vocabulary_size) {
  const auto id_of = [&](std::string_view name) {
    const std::vector<Json> pair = step.at(name).items();
    if (pair.size() != 2) throw step.at(name).invalid("must be a token and its id");
    return read_frame_token(pair[1], vocabulary_size);
  };
  return {.opening = {id_of("cls")}, .closing = {id_of("sep")}};
}

}  // namespace

Frame Frame::read(const std::optional<Json>& settings, uint32_t vocabulary_size) {
  std::optional<Frame> frame;
  for (const Json& step : steps_of(settings, "processors")) {
    const std::string_view type = step.at("type").as_string();
    if (type == "ByteLevel") continue;  // It changes offsets, not tokens.
    if (frame) throw step.invalid("is a second step that adds tokens, which is not supported");
    if (type == "TemplateProcessing") {
      frame = read_template(step, vocabulary_size);
    } else if (type == "RobertaProcessing") {
      frame = read_roberta(step, vocabulary_size);
    } else {
      throw unsupported(step.at("type"));
    }
  }
  return frame.value_or(Frame{});
}

Tokens Frame::around(const Tokens& text) const {
  Tokens framed;
  framed.reserve(opening.size() + text.size() + closing.size());
  for (const Tokens* part : {&opening, &text, &closing})
    framed.insert(framed.end(), part->begin(), part->end());
  return framed;
}

}  // namespace reprise::tokenizing
