#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "actors/text/prompt_text.hpp"

struct pcre2_real_code_8;

namespace reprise::tokenizing {

/// PCRE2's message for one of its error codes.
std::string describe_pcre2(int failure);

/// A pattern in Oniguruma's syntax, which `tokenizer.json` uses, run by PCRE2.
class Regex {
 public:
  /// Throws an `Error` if the pattern can match the empty string, or the two engines would read it
  /// differently.
  explicit Regex(std::string_view pattern);

  /// The first match at or after `from`. `text` must be valid UTF-8.
  std::optional<ByteRange> find(std::string_view text, size_t from = 0) const;

 private:
  std::shared_ptr<const pcre2_real_code_8> code_;
  /// False where the system forbids JIT compilation.
  bool is_jit_compiled_ = false;
};

}  // namespace reprise::tokenizing
