#pragma once

#include <optional>
#include <string>
#include <vector>

#include "actors/text/tokenizer/excerpt.hpp"
#include "actors/text/tokenizer/seam.hpp"
#include "schema/util/json.hpp"

namespace reprise::tokenizing {

/// The stage that rewrites a segment before it is split into words.
class Normalizer {
 public:
  explicit Normalizer(const std::optional<Json>& settings);

  /// What is made from the request's bytes counts as the request's, so that no message can spell a control
  /// token in characters that normalize to it.
  PromptText apply(const Excerpt& segment) const;

  /// What a seam turns into; nothing if the result on one side can depend on the other.
  std::optional<Seam> carry(Seam seam) const;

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
