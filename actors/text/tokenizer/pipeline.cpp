#include "actors/text/tokenizer/pipeline.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "actors/text/tokenizer/utf8.hpp"
#include "schema/limits.hpp"

namespace reprise::tokenizing {
namespace {

std::vector<std::string_view> read_bpe_spellings(const Json& model) {
  Bpe::check_supported(model);
  return read_spellings(model.at("vocab"));
}

std::vector<AddedToken> read_added_tokens(const std::optional<Json>& list) {
  std::vector<AddedToken> tokens;
  if (!list) return tokens;
  for (const Json& item : list->items()) tokens.push_back(AddedToken::read(item));
  std::ranges::stable_sort(tokens, {}, &AddedToken::id);
  return tokens;
}

std::vector<AddedToken> matched_in_raw_text(std::vector<AddedToken> tokens) {
  std::erase_if(tokens, [](const AddedToken& token) { return token.normalized; });
  return tokens;
}

std::vector<AddedToken> matched_in_normalized_text(std::vector<AddedToken> tokens,
                                                   const Normalizer& normalizer) {
  std::erase_if(tokens, [](const AddedToken& token) { return !token.normalized; });
  for (AddedToken& token : tokens) token.content = normalizer.apply(PromptView({.text = token.content})).text;
  return tokens;
}

/// Appends the added tokens in `view`, and has `encode_segment` append those of the text between them.
void split_at_added_tokens(const AddedTokenFinder& finder, const PromptView& view, Tokens& tokens,
                           const auto& encode_segment) {
  const size_t size = view.text().size();
  for (size_t done = 0; done < size;) {
    const auto match = finder.find(view, done);
    const size_t segment_end = match ? match->range.begin : size;
    if (segment_end > done) encode_segment(view.part({done, segment_end}, SegmentStart::of_segment));
    if (!match) break;
    tokens.push_back(match->id);
    done = match->range.end;
  }
}

CharBoundary boundary_at(std::string_view text, size_t offset) {
  const std::string_view after = first_character(text.substr(offset));
  const std::string_view rest = text.substr(offset + after.size());
  return {last_character(text.substr(0, offset)), after, rest.empty() ? rest : first_character(rest)};
}

}  // namespace

void check_encodable(std::string_view text, size_t from) {
  if (text.size() > limits::tokenizer_text_bytes) {
    throw Error::invalid(fmt::format("the text has {} bytes, and at most {} can be tokenized", text.size(),
                                     limits::tokenizer_text_bytes));
  }
  const size_t valid = from + valid_utf8_bytes(text.substr(from));
  if (valid < text.size()) throw Error::invalid(fmt::format("the text is not valid UTF-8 at byte {}", valid));
}

Pipeline::Pipeline(const Json& file) : Pipeline(file, read_bpe_spellings(file.at("model"))) {}

Pipeline::Pipeline(const Json& file, std::span<const std::string_view> spellings)
    : added_tokens_(read_added_tokens(file.find("added_tokens"))),
      normalizer_(file.find("normalizer")),
      raw_finder_(matched_in_raw_text(added_tokens_)),
      normalized_finder_(matched_in_normalized_text(added_tokens_, normalizer_)),
      pre_tokenizer_(file.find("pre_tokenizer")),
      bpe_(file.at("model"), spellings, pre_tokenizer_.is_byte_level()),
      decoder_(Decoder::read(file.at("decoder"), spellings, added_tokens_)),
      post_processor_(PostProcessor::read(file.find("post_processor"), decoder_.bytes.size())) {}

void Pipeline::encode(const PromptView& view, Bpe::Scratch& scratch, Tokens& tokens) const {
  const PreTokenizer::WordSink encode_word = [&](std::string_view word) {
    bpe_.encode(word, scratch, tokens);
  };
  split_at_added_tokens(raw_finder_, view, tokens, [&](const PromptView& raw) {
    const PromptText normalized = normalizer_.apply(raw);
    split_at_added_tokens(
        normalized_finder_, PromptView(normalized, raw.start()), tokens,
        [&](const PromptView& plain) { pre_tokenizer_.split(plain.text(), plain.start(), encode_word); });
  });
}

size_t Pipeline::find_split_point(const PromptView& prompt, size_t from) const {
  const std::string_view text = prompt.text();
  for (size_t offset = std::max<size_t>(from, 1); offset < text.size(); ++offset) {
    if (!starts_character(text[offset])) continue;
    if (raw_finder_.always_matches_at(prompt, offset) || can_split_at(boundary_at(text, offset)))
      return offset;
  }
  return text.size();
}

size_t Pipeline::lookahead_bytes() const {
  constexpr size_t two_characters = 8;
  return std::max(raw_finder_.longest_bytes(), two_characters);
}

bool Pipeline::can_split_at(const CharBoundary& boundary) const {
  if (!raw_finder_.can_split_at(boundary)) return false;
  const std::optional<CharBoundary> normalized = normalizer_.map_boundary(boundary);
  if (!normalized || !normalized_finder_.can_split_at(*normalized)) return false;

  using Kind = PreTokenizer::Outcome::Kind;
  const PreTokenizer::Outcome outcome = pre_tokenizer_.map_boundary(*normalized);
  return outcome.kind == Kind::between_words ||
         (outcome.kind == Kind::inside_word && bpe_.can_split_at(outcome.boundary));
}

}  // namespace reprise::tokenizing
