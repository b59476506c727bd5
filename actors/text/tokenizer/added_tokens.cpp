#include "actors/text/tokenizer/added_tokens.hpp"

#include <algorithm>
#include <span>

#include "actors/text/tokenizer/regex.hpp"
#include "actors/text/tokenizer/settings.hpp"
#include "actors/text/tokenizer/utf8.hpp"
#include "actors/text/tokenizer/vocabulary.hpp"

namespace reprise::tokenizing {
namespace {

bool stands_alone(std::string_view text, ByteRange range) {
  static const Regex word_character(R"([\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\p{Join_Control}])");
  if (range.begin > 0 && word_character.find(last_character(text.substr(0, range.begin)))) return false;
  return range.end == text.size() || !word_character.find(first_character(text.substr(range.end)));
}

size_t leading_whitespace_bytes(std::string_view text) {
  std::string_view rest = text;
  while (!rest.empty() && is_whitespace(first_character(rest)))
    rest.remove_prefix(first_character(rest).size());
  return text.size() - rest.size();
}

size_t trailing_whitespace_bytes(std::string_view text) {
  std::string_view rest = text;
  while (!rest.empty() && is_whitespace(last_character(rest)))
    rest.remove_suffix(last_character(rest).size());
  return text.size() - rest.size();
}

}  // namespace

AddedToken AddedToken::read(const Json& settings) {
  const bool is_control = flag(settings, "special");
  return {.id = read_token_id(settings.at("id")),
          .content = std::string(settings.at("content").as_string()),
          .is_control = is_control,
          .normalized = flag(settings, "normalized", !is_control),
          .strips_left = flag(settings, "lstrip"),
          .strips_right = flag(settings, "rstrip"),
          .single_word = flag(settings, "single_word")};
}

AddedTokenFinder::AddedTokenFinder(std::vector<AddedToken> tokens) : tokens_(std::move(tokens)) {
  std::erase_if(tokens_, [](const AddedToken& token) { return token.content.empty(); });
  std::ranges::stable_sort(tokens_, {}, &AddedToken::content);
  const auto repeats = std::ranges::unique(tokens_, {}, &AddedToken::content);
  tokens_.erase(repeats.begin(), repeats.end());

  for (const AddedToken& token : tokens_) {
    const std::string& content = token.content;
    first_bytes_.set(static_cast<uint8_t>(content.front()));
    last_bytes_.set(static_cast<uint8_t>(content.back()));
    for (size_t index = 1; index < content.size(); ++index)
      spanned_.insert(content[index - 1], content[index]);
    for (int neighbour = 0; token.single_word && neighbour < 256; ++neighbour) {
      spanned_.insert(static_cast<char>(neighbour), content.front());
      spanned_.insert(content.back(), static_cast<char>(neighbour));
    }
    longest_bytes_ = std::max(longest_bytes_, content.size());
    any_strips_ = any_strips_ || token.strips_left || token.strips_right;
  }
}

const AddedToken* AddedTokenFinder::longest_at(const PromptView& view, size_t offset) const {
  const std::string_view text = view.text().substr(offset);
  const AddedToken* longest = nullptr;
  // The tokens that are longer than `depth` and agree with the text that far.
  std::span<const AddedToken> candidates = tokens_;
  for (size_t depth = 0; depth < text.size() && !candidates.empty(); ++depth) {
    candidates = std::ranges::equal_range(
        candidates, static_cast<uint8_t>(text[depth]), {},
        [&](const AddedToken& token) { return static_cast<uint8_t>(token.content[depth]); });
    if (candidates.empty() || candidates.front().content.size() > depth + 1) continue;
    const AddedToken& whole = candidates.front();
    if (!whole.is_control || !view.touches_request({offset, offset + depth + 1})) longest = &whole;
    candidates = candidates.subspan(1);
  }
  return longest;
}

std::optional<AddedTokenFinder::Match> AddedTokenFinder::find(const PromptView& view, size_t from) const {
  if (tokens_.empty()) return std::nullopt;
  const std::string_view text = view.text();
  for (size_t offset = from; offset < text.size(); ++offset) {
    if (!first_bytes_[static_cast<uint8_t>(text[offset])]) continue;
    const AddedToken* token = longest_at(view, offset);
    if (token == nullptr) continue;

    ByteRange range{offset, offset + token->content.size()};
    if (token->single_word && !stands_alone(text, range)) {
      offset = range.end - 1;
      continue;
    }
    if (token->strips_left) range.begin -= trailing_whitespace_bytes(text.substr(from, offset - from));
    if (token->strips_right) range.end += leading_whitespace_bytes(text.substr(range.end));
    return Match{token->id, range};
  }
  return std::nullopt;
}

bool AddedTokenFinder::always_matches_at(const PromptView& view, size_t offset) const {
  const std::string_view text = view.text();
  if (!first_bytes_[static_cast<uint8_t>(text[offset])]) return false;
  if (spanned_.contains(text[offset - 1], text[offset])) return false;
  const AddedToken* token = longest_at(view, offset);
  return token != nullptr && !token->strips_left && !is_whitespace(first_character(token->content));
}

bool AddedTokenFinder::can_split_at(const CharBoundary& boundary) const {
  if (spanned_.contains(boundary) || last_bytes_[static_cast<uint8_t>(boundary.before.back())]) return false;
  return !any_strips_ || !is_whitespace(boundary.before);
}

}  // namespace reprise::tokenizing
