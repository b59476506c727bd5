#pragma once

#include <optional>

#include "schema/token.hpp"
#include "schema/util/json.hpp"

namespace reprise::tokenizing {

/// The tokens that the post-processor puts around a text.
struct Frame {
  static Frame read(const std::optional<Json>& settings, uint32_t vocabulary_size);

  Tokens around(const Tokens& text) const;

  Tokens opening;
  Tokens closing;
};

}  // namespace reprise::tokenizing
