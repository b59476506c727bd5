#include "actors/text/tokenizer/tokenizer.hpp"

#include <algorithm>

#include "actors/text/tokenizer/pipeline.hpp"

namespace reprise {

using tokenizing::AddedToken;
using tokenizing::Pipeline;

Tokenizer::Tokenizer(std::shared_ptr<const Pipeline> pipeline) : pipeline_(std::move(pipeline)) {}

Tokenizer Tokenizer::load(const std::filesystem::path& folder) {
  return Tokenizer(std::make_shared<Pipeline>(JsonDocument::load(folder / "tokenizer.json").root()));
}

Tokenizer Tokenizer::from_json(std::string_view text) {
  return Tokenizer(std::make_shared<Pipeline>(JsonDocument(text).root()));
}

Tokens Tokenizer::encode(const PromptText& prompt, AddSpecialTokens add_special_tokens) const {
  tokenizing::check_encodable(prompt.text, 0);
  tokenizing::Bpe::Scratch scratch;
  Tokens tokens;
  pipeline_->encode(tokenizing::PromptView(prompt), scratch, tokens);
  if (add_special_tokens == AddSpecialTokens::yes) return pipeline_->post_processor().apply(tokens);
  return tokens;
}

std::string_view Tokenizer::bytes(Token token) const {
  return token < size() ? pipeline_->decoder().bytes[token] : std::string_view();
}

bool Tokenizer::is_control(Token token) const {
  const auto added = std::ranges::equal_range(pipeline_->added_tokens(), token, {}, &AddedToken::id);
  return std::ranges::any_of(added, &AddedToken::is_control);
}

std::optional<Token> Tokenizer::find(std::string_view added_token) const {
  const auto added = pipeline_->added_tokens();
  const auto found = std::ranges::find(added, added_token, &AddedToken::content);
  return found == added.end() ? std::nullopt : std::optional(found->id);
}

uint32_t Tokenizer::size() const {
  return pipeline_->decoder().bytes.size();
}

bool Tokenizer::strips_leading_space() const {
  return pipeline_->decoder().strips_leading_space;
}

}  // namespace reprise
