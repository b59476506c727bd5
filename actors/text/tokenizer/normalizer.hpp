#pragma once

#include <optional>
#include <string>
#include <vector>

#include "actors/text/tokenizer/char_boundary.hpp"
#include "actors/text/tokenizer/prompt_view.hpp"
#include "schema/util/json.hpp"

namespace reprise::tokenizing {

/// The stage that rewrites a segment before it is split into words.
class Normalizer {
 public:
  explicit Normalizer(const std::optional<Json>& settings);

  /// Output that derives from the request's bytes stays marked as the request's, so a message cannot inject a
  /// control token through characters that normalize to it.
  PromptText apply(const PromptView& segment) const;

  /// The boundary after normalization, or `nullopt` if the result on one side can depend on the other.
  std::optional<CharBoundary> map_boundary(CharBoundary boundary) const;

 private:
  struct Step {
    enum class Kind { nfc, prepend, replace };

    Kind kind;
    std::string pattern;
    std::string content;
  };

  std::vector<Step> steps_;
};

}  // namespace reprise::tokenizing
