#include "actors/text/tokenizer/vocabulary.hpp"

#include <bit>

#include "actors/text/tokenizer/byte_alphabet.hpp"
#include "schema/limits.hpp"

namespace reprise::tokenizing {

Token read_token_id(const Json& value) {
  return value.as_uint32(0, limits::tokenizer_tokens - 1);
}

std::vector<std::string_view> read_spellings(const Json& vocab) {
  std::vector<std::string_view> spellings;
  for (const auto& [spelling, value] : vocab.members()) {
    const Token id = read_token_id(value);
    if (id >= spellings.size()) spellings.resize(id + 1);
    if (!spellings[id].empty()) throw value.invalid("has the same id as " + in_quotes(spellings[id]));
    spellings[id] = spelling;
  }
  return spellings;
}

Vocabulary::Vocabulary(std::span<const std::string_view> spellings, bool is_byte_level)
    : slots_(std::bit_ceil(2 * spellings.size() + 1), no_token), is_byte_level_(is_byte_level) {
  for (Token token = 0; token < spellings.size(); ++token) {
    texts_.push_back(is_byte_level ? from_byte_alphabet(spellings[token]).value_or("") : spellings[token]);
    if (!texts_[token].empty()) slots_[slot_of(texts_[token])] = token;
  }
}

Token Vocabulary::find_spelling(std::string_view spelling) const {
  return find(is_byte_level_ ? from_byte_alphabet(spelling).value_or("") : spelling);
}

size_t Vocabulary::slot_of(std::string_view text) const {
  const size_t mask = slots_.size() - 1;
  size_t slot = std::hash<std::string_view>{}(text)&mask;
  while (slots_[slot] != no_token && texts_[slots_[slot]] != text) slot = (slot + 1) & mask;
  return slot;
}

}  // namespace reprise::tokenizing
