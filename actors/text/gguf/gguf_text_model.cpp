#include "actors/text/gguf/gguf_text_model.hpp"

#include <algorithm>
#include <array>

#include "actors/text/chat/template_files.hpp"
#include "actors/text/gguf/gguf_tokenizer.hpp"
#include "actors/text/tokenizer/utf8.hpp"
#include "schema/call.hpp"

namespace reprise {
namespace {

constexpr std::string_view gguf_template_key = "tokenizer.chat_template";
constexpr std::string_view gguf_tool_template_key = "tokenizer.chat_template.tool_use";

/// How GGUF spells each of `special_token_names`.
constexpr std::array<std::string_view, special_token_names.size()> special_token_roles{
    "bos", "eos", "unknown", "seperator", "padding", "cls", "mask"};

Tokenizer build_tokenizer(const GgufHeader& header, std::string_view json) try {
  return Tokenizer::from_json(json);
} catch (const Error& error) {
  throw error.within("the tokenizer").within(header.source());
}

std::optional<jinja::Template> template_at(const GgufHeader& header, std::string_view key) {
  const auto value = header.find(key);
  if (!value) return std::nullopt;
  const std::string_view source = value->as_string();
  if (tokenizing::valid_utf8_bytes(source) < source.size()) throw value->invalid("is not valid UTF-8");
  try {
    return jinja::Template(source);
  } catch (const Error& error) {
    throw error.within(key).within(header.source());
  }
}

std::optional<TemplateFiles> templates_of(const GgufVocabulary& vocabulary) {
  const auto standard = template_at(vocabulary.header(), gguf_template_key);
  if (!standard) return std::nullopt;
  TemplateFiles files{*standard,
                      template_at(vocabulary.header(), gguf_tool_template_key).value_or(*standard)};
  for (size_t index = 0; index < special_token_names.size(); ++index) {
    if (const auto token = vocabulary.token_for(special_token_roles[index]))
      files.special_tokens.emplace(special_token_names[index], vocabulary.entries()[*token].spelling);
  }
  return files;
}

Sampling sampling_of(const GgufHeader& header) {
  const auto read = [&](std::string_view key, float& field) {
    if (const auto value = header.find(key)) field = static_cast<float>(value->as_number());
  };
  Sampling sampling;
  read("general.sampling.temp", sampling.temperature);
  read("general.sampling.top_p", sampling.top_p);
  read("general.sampling.min_p", sampling.min_p);
  read("general.sampling.penalty_repeat", sampling.repetition_penalty);
  if (const auto top_k = header.find("general.sampling.top_k"))
    sampling.top_k = static_cast<uint32_t>(std::max<int64_t>(top_k->as_int(-1, INT32_MAX), 0));
  try {
    check_limits(sampling);
  } catch (const Error& error) {
    throw error.within("general.sampling").within(header.source());
  }
  return sampling;
}

uint64_t digest_of_gguf_text(const GgufVocabulary& vocabulary, std::string_view tokenizer_json) {
  uint64_t digest = stable_hash(tokenizer_json);
  for (const std::string_view key : {gguf_template_key, gguf_tool_template_key}) {
    if (const auto source = vocabulary.header().find(key)) digest = stable_hash(source->as_string(), digest);
  }
  for (const std::string_view role : special_token_roles)
    digest = stable_hash(vocabulary.token_for(role).value_or(~Token{0}), digest);
  for (const Token token : vocabulary.end_tokens()) digest = stable_hash(token, digest);
  return digest;
}

}  // namespace

std::shared_ptr<const TextModel> text_model_from_gguf(std::string name, const GgufHeader& header,
                                                      uint32_t context_tokens) {
  const GgufVocabulary vocabulary(header);
  const std::string tokenizer_json = tokenizer_json_of(vocabulary);
  TextModel model{.name = std::move(name),
                  .context_tokens = context_tokens,
                  .tokenizer = std::make_shared<const Tokenizer>(build_tokenizer(header, tokenizer_json)),
                  .end_tokens = vocabulary.end_tokens(),
                  .default_sampling = sampling_of(header),
                  .text_digest = digest_of_gguf_text(vocabulary, tokenizer_json)};
  if (const auto templates = templates_of(vocabulary)) {
    model.chat_template = ChatTemplate(*templates);
    model.reply_format = ReplyFormat::detect(*model.chat_template, *model.tokenizer);
  }
  return std::make_shared<const TextModel>(std::move(model));
}

}  // namespace reprise
