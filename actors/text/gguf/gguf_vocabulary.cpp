#include "actors/text/gguf/gguf_vocabulary.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "actors/text/tokenizer/utf8.hpp"

namespace reprise {
namespace {

/// Numbered as in `tokenizer.ggml.token_type`.
enum class GgufTokenType { normal = 1, unknown, control, user_defined, unused, byte };

/// A file names one EOS token, where `generation_config.json` has a list. These are the lists' tokens.
constexpr auto end_spellings = std::to_array<std::string_view>({
    "<|endoftext|>",
    "<|im_end|>",  // Qwen and SmolLM
    "<|end_of_text|>",
    "<|eot_id|>",
    "<|eom_id|>",  // Llama 3
    "<|return|>",
    "<|call|>",  // gpt-oss
    "<eos>",
    "<turn|>",
    "<|tool_response>",       // Gemma 4
    "<｜end▁of▁sentence｜>",  // DeepSeek's distillations of Qwen and Llama
});

GgufVocabulary::Kind kind_of_token(GgufTokenType type, std::string_view spelling, Token id) {
  using enum GgufVocabulary::Kind;
  if (spelling.empty() || type == GgufTokenType::unused) return unused;
  if (type == GgufTokenType::normal || type == GgufTokenType::byte) return ordinary;
  if (type != GgufTokenType::user_defined) return control;
  if (spelling == fmt::format("[PAD{}]", id)) return unused;
  return spelling.starts_with("<|") || spelling.ends_with("|>") ? control : added;
}

}  // namespace

GgufVocabulary::GgufVocabulary(const GgufHeader& header) : header_(header) {
  const std::vector<GgufValue> spellings = header.at("tokenizer.ggml.tokens").items();
  if (spellings.empty()) throw header.at("tokenizer.ggml.tokens").invalid("is empty");
  const GgufValue type_list = header.at("tokenizer.ggml.token_type");
  const std::vector<GgufValue> types = type_list.items();
  if (types.size() != spellings.size())
    throw type_list.invalid(fmt::format("has {} items for {} tokens", types.size(), spellings.size()));

  entries_.reserve(spellings.size());
  for (Token id = 0; id < spellings.size(); ++id) {
    const std::string_view spelling = spellings[id].as_string();
    if (tokenizing::valid_utf8_bytes(spelling) < spelling.size())
      throw spellings[id].invalid("is not valid UTF-8");
    const auto type = static_cast<GgufTokenType>(types[id].as_int(1, static_cast<int>(GgufTokenType::byte)));
    entries_.push_back({spelling, kind_of_token(type, spelling, id)});
  }

  end_tokens_ = find_end_tokens();
  for (const Token token : end_tokens_) entries_[token].kind = Kind::control;
}

std::optional<Token> GgufVocabulary::token_for(std::string_view role) const {
  const auto id = header_.find(fmt::format("tokenizer.ggml.{}_token_id", role));
  // Some writers spell "none" as -1, which may have been stored unsigned.
  if (!id || static_cast<int32_t>(id->as_int()) == -1) return std::nullopt;
  return id->as_uint32(0, entries_.size() - 1);
}

bool GgufVocabulary::has_control(std::string_view spelling) const {
  return std::ranges::any_of(entries_, [&](const Entry& entry) {
    return entry.kind == Kind::control && entry.spelling == spelling;
  });
}

Tokens GgufVocabulary::find_end_tokens() const {
  const std::array named{token_for("eos"), token_for("eot"), token_for("eom")};
  // In gpt-oss, `<|end|>` closes one message of a reply that goes on.
  const bool has_channels = has_control("<|return|>");
  Tokens tokens;
  for (Token id = 0; id < entries_.size(); ++id) {
    const auto [spelling, kind] = entries_[id];
    if (has_channels && spelling == "<|end|>") continue;
    // In Gemma 4, `</s>` is HTML.
    const bool is_control_end = kind == Kind::control && (spelling == "</s>" || spelling == "<|end|>");
    if (is_control_end || std::ranges::contains(named, id) || std::ranges::contains(end_spellings, spelling))
      tokens.push_back(id);
  }
  return tokens;
}

}  // namespace reprise
