#include "actors/text/tokenizer/decoder.hpp"

#include <map>

#include "actors/text/tokenizer/byte_alphabet.hpp"
#include "actors/text/tokenizer/settings.hpp"
#include "actors/text/tokenizer/utf8.hpp"

namespace reprise::tokenizing {
namespace {

struct DecodingRules {
  std::vector<std::pair<std::string_view, std::string_view>> replacements;
  bool byte_alphabet = false;
  bool byte_tokens = false;
  bool strips_leading_space = false;

  std::string replaced(std::string_view spelling) const {
    std::string text(spelling);
    for (const auto& [from, to] : replacements) text = replace_all(text, from, to);
    return text;
  }

  std::string decoded(std::string_view spelling) const {
    const std::string text = replaced(spelling);
    if (const auto byte = from_byte_token(text); byte && byte_tokens) return {*byte};
    return byte_alphabet ? from_byte_alphabet(text).value_or(text) : text;
  }
};

bool read_strip(const Json& step) {
  if (step.at("content").as_string() != " ") throw unsupported(step.at("content"));
  if (step.at("stop").as_int() != 0) throw unsupported(step.at("stop"));
  return step.at("start").as_int(0, 1) == 1;
}

DecodingRules read_decoding_rules(const Json& settings) {
  DecodingRules rules;
  // Until the tokens are fused a step sees each by itself, and afterwards the whole text.
  bool fused = false;
  for (const Json& step : steps_of(settings, "decoders")) {
    const std::string_view type = step.at("type").as_string();
    const bool sees_spellings = !fused && !rules.byte_tokens;
    if (type == "Replace" && sees_spellings) {
      rules.replacements.emplace_back(literal_pattern(step), step.at("content").as_string());
    } else if (type == "Metaspace" && sees_spellings) {
      rules.replacements.emplace_back(nonempty_string(step.at("replacement")), " ");
      rules.strips_leading_space = prepend_scheme(step) != "never";
    } else if (type == "ByteFallback" && sees_spellings) {
      rules.byte_tokens = true;
    } else if (type == "ByteLevel" && sees_spellings) {
      rules.byte_alphabet = fused = true;
    } else if (type == "Fuse") {
      fused = true;
    } else if (type == "Strip" && fused && !rules.strips_leading_space) {
      rules.strips_leading_space = read_strip(step);
    } else {
      throw unsupported(step.at("type"));
    }
  }
  return rules;
}

}  // namespace

Decoder Decoder::read(const Json& settings, std::span<const std::string_view> spellings,
                      std::span<const AddedToken> added_tokens) {
  const DecodingRules rules = read_decoding_rules(settings);
  std::map<Token, std::string_view> added;
  for (const AddedToken& token : added_tokens) added[token.id] = token.content;
  const size_t size = std::max<size_t>(spellings.size(), added.empty() ? 0 : added.rbegin()->first + 1);

  Decoder decoder{.strips_leading_space = rules.strips_leading_space};
  for (Token token = 0; token < size; ++token) {
    if (token < spellings.size() && !spellings[token].empty()) {
      decoder.bytes.push_back(rules.decoded(spellings[token]));
    } else {
      // An added token is plain text, even where the vocabulary is spelt in the byte alphabet.
      decoder.bytes.push_back(added.contains(token) ? rules.replaced(added[token]) : "");
    }
  }
  return decoder;
}

}  // namespace reprise::tokenizing
