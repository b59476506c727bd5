#pragma once

#include <span>
#include <string_view>

#include "actors/text/tokenizer/added_tokens.hpp"
#include "actors/text/tokenizer/vocabulary.hpp"
#include "schema/util/json.hpp"

namespace reprise::tokenizing {

/// The decoder stage, precomputed as the bytes of every token.
struct Decoder {
  static Decoder read(const Json& settings, std::span<const std::string_view> spellings,
                      std::span<const AddedToken> added_tokens);

  TokenTexts bytes;
  bool strips_leading_space = false;
};

}  // namespace reprise::tokenizing
