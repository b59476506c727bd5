#pragma once

#include <optional>

#include "schema/token.hpp"
#include "schema/util/json.hpp"

namespace reprise::tokenizing {

/// The post-processor stage: the special tokens, such as BOS, that go before and after a text.
struct PostProcessor {
  static PostProcessor read(const std::optional<Json>& settings, uint32_t vocabulary_size);

  Tokens apply(const Tokens& text) const;

  Tokens opening;
  Tokens closing;
};

}  // namespace reprise::tokenizing
