#include "actors/text/gguf/gguf_tokenizer.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <ranges>

#include "actors/text/gguf/gguf_merges.hpp"
#include "actors/text/tokenizer/vocabulary.hpp"
#include "actors/text/tokenizer/word_patterns.hpp"
#include "schema/util/json_writer.hpp"

namespace reprise {
namespace {

/// What a value of `tokenizer.ggml.pre` stands for.
struct ByteLevelStyle {
  std::string_view name;
  std::string_view words;
  bool splits_digits = false;
  bool is_nfc = false;
  bool ignores_merges = false;
  /// Where the file does not say.
  bool adds_bos = false;
};

constexpr auto byte_level_styles = std::to_array<ByteLevelStyle>({
    {.name = "deepseek-r1-qwen", .words = tokenizing::qwen2_words, .is_nfc = true},
    {.name = "gpt-2", .words = tokenizing::gpt2_words},
    {.name = "gpt-4o", .words = tokenizing::gpt_oss_words, .ignores_merges = true},
    {.name = "llama-bpe", .words = tokenizing::llama3_words, .ignores_merges = true, .adds_bos = true},
    {.name = "llama-v3", .words = tokenizing::llama3_words, .ignores_merges = true, .adds_bos = true},
    {.name = "llama3", .words = tokenizing::llama3_words, .ignores_merges = true, .adds_bos = true},
    {.name = "pixtral", .words = tokenizing::tekken_words, .ignores_merges = true, .adds_bos = true},
    {.name = "qwen2", .words = tokenizing::qwen2_words, .is_nfc = true},
    {.name = "qwen35", .words = tokenizing::qwen3_5_words, .is_nfc = true},
    {.name = "smaug-bpe", .words = tokenizing::llama3_words, .ignores_merges = true},
    {.name = "smollm", .words = tokenizing::gpt2_words, .splits_digits = true},
    {.name = "tekken", .words = tokenizing::tekken_words, .ignores_merges = true, .adds_bos = true},
});

/// The parts of `tokenizer.json` that differ between kinds of tokenizer. A stage is a list of steps as JSON.
struct TokenizerStages {
  std::vector<std::string> normalizers;
  std::vector<std::string> pretokenizers;
  std::vector<std::string> decoders;
  SpeltMerges merges;
  bool has_byte_fallback = false;
  bool ignores_merges = false;
  bool adds_bos = false;
};

bool tokenizer_flag(const GgufHeader& header, std::string_view name, bool if_absent) {
  const auto value = header.find(fmt::format("tokenizer.ggml.{}", name));
  return value ? value->as_bool() : if_absent;
}

const ByteLevelStyle& byte_level_style(const GgufHeader& header) {
  const GgufValue pre = header.at("tokenizer.ggml.pre");
  for (const ByteLevelStyle& style : byte_level_styles) {
    if (style.name == pre.as_string()) return style;
  }
  throw pre.invalid(
      fmt::format("is {}, which is not supported; these are: {}", in_quotes(pre.as_string()),
                  fmt::join(byte_level_styles | std::views::transform(&ByteLevelStyle::name), ", ")));
}

std::string split_step(std::string_view pattern) {
  JsonWriter json;
  json.object([&] {
    json.field("type", "Split");
    json.field("behavior", "Isolated");
    json.key("pattern").object([&] { json.field("Regex", pattern); });
  });
  return json.take();
}

TokenizerStages byte_level_stages(const GgufVocabulary& vocabulary) {
  const GgufHeader& header = vocabulary.header();
  const ByteLevelStyle& style = byte_level_style(header);
  TokenizerStages stages{.decoders = {R"({"type": "ByteLevel"})"},
                         .merges = listed_merges(vocabulary),
                         .ignores_merges = style.ignores_merges,
                         .adds_bos = tokenizer_flag(header, "add_bos_token", style.adds_bos)};
  if (tokenizer_flag(header, "normalizer.nfc", style.is_nfc)) stages.normalizers = {R"({"type": "NFC"})"};
  if (style.splits_digits) stages.pretokenizers = {R"({"type": "Digits", "individual_digits": true})"};
  stages.pretokenizers.push_back(split_step(style.words));
  stages.pretokenizers.emplace_back(
      R"({"type": "ByteLevel", "add_prefix_space": false, "use_regex": false})");
  return stages;
}

/// What SentencePiece and Gemma 4 share: `▁` for a space, and a token for each byte.
TokenizerStages byte_fallback_stages(SpeltMerges merges) {
  return {.normalizers = {R"({"type": "Replace", "pattern": {"String": " "}, "content": "▁"})"},
          .decoders = {R"({"type": "Replace", "pattern": {"String": "▁"}, "content": " "})",
                       R"({"type": "ByteFallback"})", R"({"type": "Fuse"})"},
          .merges = std::move(merges),
          .has_byte_fallback = true,
          .adds_bos = true};
}

/// Llama 2 puts a space after each control token too, and Mistral only at the start of the text. Older files
/// do not say which, but only Mistral has a token for `[INST]`.
bool prefixes_only_text_start(const GgufVocabulary& vocabulary) {
  const auto scheme = vocabulary.header().find("tokenizer.ggml.metaspace.prepend_scheme");
  return scheme ? scheme->as_string() == "first" : vocabulary.has_control("[INST]");
}

TokenizerStages sentencepiece_stages(const GgufVocabulary& vocabulary) {
  TokenizerStages stages = byte_fallback_stages(merges_by_score(vocabulary));
  stages.adds_bos = tokenizer_flag(vocabulary.header(), "add_bos_token", true);
  if (!tokenizer_flag(vocabulary.header(), "add_space_prefix", true)) return stages;
  if (prefixes_only_text_start(vocabulary)) {
    stages.pretokenizers = {
        R"({"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first", "split": false})"};
  } else {
    stages.normalizers.emplace_back(R"({"type": "Prepend", "prepend": "▁"})");
  }
  stages.decoders.emplace_back(R"({"type": "Strip", "content": " ", "start": 1, "stop": 0})");
  return stages;
}

TokenizerStages stages_of(const GgufVocabulary& vocabulary) {
  const GgufValue model = vocabulary.header().at("tokenizer.ggml.model");
  if (model.as_string() == "gpt2") return byte_level_stages(vocabulary);
  if (model.as_string() == "llama") return sentencepiece_stages(vocabulary);
  // Gemma 4 needs its BOS token, though early files say that it has none.
  if (model.as_string() == "gemma4") return byte_fallback_stages(listed_merges(vocabulary));
  throw model.invalid(fmt::format("is {}, which is not supported; these are: gemma4, gpt2, llama",
                                  in_quotes(model.as_string())));
}

void write_stage(JsonWriter& json, std::string_view list_name, const std::vector<std::string>& steps) {
  json.raw(fmt::format(R"({{"type": "Sequence", "{}": [{}]}})", list_name, fmt::join(steps, ", ")));
}

void write_added_tokens(JsonWriter& json, const GgufVocabulary& vocabulary) {
  for (Token id = 0; id < vocabulary.entries().size(); ++id) {
    const GgufVocabulary::Entry& entry = vocabulary.entries()[id];
    const bool is_control = entry.kind == GgufVocabulary::Kind::control;
    if (!is_control && entry.kind != GgufVocabulary::Kind::added) continue;
    json.object([&] {
      json.field("id", id);
      json.field("content", entry.spelling);
      json.field("special", is_control);
      json.field("normalized", false);
    });
  }
}

void write_bpe(JsonWriter& json, const GgufVocabulary& vocabulary, const TokenizerStages& stages) {
  using tokenizing::no_token;
  const auto& entries = vocabulary.entries();
  const Token unknown =
      stages.has_byte_fallback ? vocabulary.token_for("unknown").value_or(no_token) : no_token;
  json.field("byte_fallback", stages.has_byte_fallback);
  json.field("ignore_merges", stages.ignores_merges);
  if (unknown != no_token) {
    json.field("unk_token", entries[unknown].spelling);
    json.field("fuse_unk", true);
  }
  json.key("vocab").object([&] {
    for (Token id = 0; id < entries.size(); ++id) {
      if (entries[id].kind == GgufVocabulary::Kind::ordinary || id == unknown)
        json.field(entries[id].spelling, id);
    }
  });
  json.key("merges").array([&] {
    std::string both;
    for (const auto& [left, right] : stages.merges) json.value(both.assign(left).append(" ").append(right));
  });
}

void write_post_processor(JsonWriter& json, const GgufVocabulary& vocabulary, bool adds_bos) {
  const auto id_if = [&](bool is_added, std::string_view role) {
    const std::optional<Token> token = is_added ? vocabulary.token_for(role) : std::nullopt;
    return token ? std::to_string(*token) : "";
  };
  json.raw(fmt::format(
      R"({{"type": "TemplateProcessing", "special_tokens": {{"bos": {{"ids": [{}]}}, "eos": {{"ids": [{}]}}}},)"
      R"( "single": [{{"SpecialToken": {{"id": "bos"}}}}, {{"Sequence": {{}}}}, {{"SpecialToken": {{"id": "eos"}}}}]}})",
      id_if(adds_bos, "bos"), id_if(tokenizer_flag(vocabulary.header(), "add_eos_token", false), "eos")));
}

}  // namespace

std::string tokenizer_json_of(const GgufVocabulary& vocabulary) {
  const TokenizerStages stages = stages_of(vocabulary);
  JsonWriter json;
  json.object([&] {
    json.key("added_tokens").array([&] { write_added_tokens(json, vocabulary); });
    write_stage(json.key("normalizer"), "normalizers", stages.normalizers);
    write_stage(json.key("pre_tokenizer"), "pretokenizers", stages.pretokenizers);
    write_stage(json.key("decoder"), "decoders", stages.decoders);
    write_post_processor(json.key("post_processor"), vocabulary, stages.adds_bos);
    json.key("model").object([&] { write_bpe(json, vocabulary, stages); });
  });
  return json.take();
}

}  // namespace reprise
