#include "actors/text/tokenizer/regex.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <array>
#include <limits>
#include <string>

#include "schema/error.hpp"
#include "schema/limits.hpp"

namespace reprise::tokenizing {
namespace {

Error unsupported_syntax(std::string_view construct) {
  return Error::invalid("uses " + std::string(construct) + ", which is not supported");
}

/// The escape at the start of `rest`: a backslash, a character, and any argument in braces.
std::string_view leading_escape(std::string_view rest) {
  const bool has_argument = rest.starts_with("\\p{") || rest.starts_with("\\P{") || rest.starts_with("\\x{");
  return rest.substr(0, has_argument && rest.contains('}') ? rest.find('}') + 1 : 2);
}

std::string_view translate_escape(std::string_view escape) {
  // PCRE2's \s also takes U+180E, which Unicode no longer counts as a space.
  if (escape == "\\s") return "\\p{White_Space}";
  if (escape == "\\S") return "\\P{White_Space}";
  constexpr std::string_view read_alike = R"(dDfnrt !"#$%&'()*+,-./:;<=>?@[\]^_`{|}~)";
  if (escape.size() == 2 && !read_alike.contains(escape[1])) throw unsupported_syntax(escape);
  return escape;
}

/// Refuses what means one thing to Oniguruma and another to PCRE2: set operations, line anchors, and so on.
void check_syntax(std::string_view rest, bool in_class) {
  using Constructs = std::initializer_list<std::string_view>;
  static constexpr Constructs inside{"[", "&&"};
  static constexpr Constructs outside{"^", "$", "}+", "{,", "(*", "(?m", "(?s", "(?x", "(?i)"};
  for (const std::string_view construct : in_class ? inside : outside) {
    if (rest.starts_with(construct)) throw unsupported_syntax(construct);
  }
}

std::string translate_pattern(std::string_view rest) {
  std::string translated;
  bool in_class = false;
  while (!rest.empty()) {
    if (rest.front() == '\\') {
      const std::string_view escape = leading_escape(rest);
      translated += translate_escape(escape);
      rest.remove_prefix(escape.size());
      continue;
    }
    check_syntax(rest, in_class);
    in_class = rest.front() == '[' || (in_class && rest.front() != ']');
    translated += rest.front();
    rest.remove_prefix(1);
  }
  return translated;
}

/// What a search writes to. Each thread has one, since making it costs more than a search.
struct SearchState {
  std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> match{pcre2_match_data_create(1, nullptr),
                                                                       pcre2_match_data_free};
  std::unique_ptr<pcre2_match_context, void (*)(pcre2_match_context*)> context{
      pcre2_match_context_create(nullptr), pcre2_match_context_free};
};

}  // namespace

std::string describe_pcre2(int failure) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(failure, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

Regex::Regex(std::string_view pattern) {
  const std::string translated = translate_pattern(pattern);
  int failure = 0;
  PCRE2_SIZE failure_offset = 0;
  pcre2_code* code = pcre2_compile(reinterpret_cast<PCRE2_SPTR>(translated.data()), translated.size(),
                                   PCRE2_UTF | PCRE2_UCP, &failure, &failure_offset, nullptr);
  if (code == nullptr) throw Error::invalid("is not a valid pattern: " + describe_pcre2(failure));
  code_.reset(code, pcre2_code_free);

  uint32_t matches_empty = 0;
  pcre2_pattern_info(code, PCRE2_INFO_MATCHEMPTY, &matches_empty);
  if (matches_empty != 0) throw Error::invalid("can match an empty text, which is not supported");
  is_jit_compiled_ = pcre2_jit_compile(code, PCRE2_JIT_COMPLETE) == 0;
}

std::optional<ByteRange> Regex::find(std::string_view text, size_t from) const {
  thread_local const SearchState state;
  const size_t steps = limits::regex_steps + limits::regex_steps_per_byte * text.size();
  pcre2_set_match_limit(state.context.get(), std::min<size_t>(steps, std::numeric_limits<uint32_t>::max()));

  const auto search = is_jit_compiled_ ? pcre2_jit_match : pcre2_match;
  const int result = search(code_.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), from,
                            PCRE2_NO_UTF_CHECK, state.match.get(), state.context.get());
  if (result == PCRE2_ERROR_NOMATCH) return std::nullopt;
  if (result < 0)
    throw Error::invalid("the tokenizer's pattern fails on this text: " + describe_pcre2(result));
  const PCRE2_SIZE* bounds = pcre2_get_ovector_pointer(state.match.get());
  return ByteRange{bounds[0], bounds[1]};
}

}  // namespace reprise::tokenizing
