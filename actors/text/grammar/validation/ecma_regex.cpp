#include "actors/text/grammar/validation/ecma_regex.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <string>

#include "actors/text/tokenizer/regex.hpp"

namespace reprise::validation {
namespace {

constexpr uint32_t backtracking_kibibytes = 32 << 10;
constexpr size_t class_bytes_per_step = 32;

/// ECMAScript's `\s` and `\S`, as the insides of classes. PCRE2's are either ASCII's or Unicode's.
constexpr std::string_view spaces = R"(\t-\r \xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff)";
constexpr std::string_view non_spaces =
    R"(\x00-\x08\x0e-\x1f!-\x9f\xa1-\u167f\u1681-\u1fff\u200b-\u2027\u202a-\u202e\u2030-\u205e\u2060-\u2fff)"
    R"(\u3001-\ufefe\uff00-\u{10ffff})";

/// PCRE2 knows only the abbreviations of Unicode's general categories. These are the usual ones.
constexpr auto category_names =
    std::to_array<std::pair<std::string_view, std::string_view>>({{"{Letter}", "{L}"},
                                                                  {"{Uppercase_Letter}", "{Lu}"},
                                                                  {"{Lowercase_Letter}", "{Ll}"},
                                                                  {"{Mark}", "{M}"},
                                                                  {"{Number}", "{N}"},
                                                                  {"{Decimal_Number}", "{Nd}"},
                                                                  {"{Punctuation}", "{P}"},
                                                                  {"{Symbol}", "{S}"},
                                                                  {"{Separator}", "{Z}"}});

template <class Object>
using Owned = std::unique_ptr<Object, void (*)(Object*)>;

/// The UTF-16 unit of the escape `\uXXXX` at the start of `text`, or 0.
uint32_t leading_unit(std::string_view text) {
  uint32_t unit = 0;
  if (text.size() >= 6 && text.starts_with("\\u")) std::from_chars(&text[2], &text[2] + 4, unit, 16);
  return unit;
}

bool starts_with_class_escape(std::string_view text) {
  return text.size() >= 2 && text[0] == '\\' && std::string_view("dDsSwW").contains(text[1]);
}

/// Rewrites what PCRE2's options do not cover, and measures what its callouts cannot see.
struct Translation {
  explicit Translation(std::string_view rest) {
    while (!rest.empty()) rest.remove_prefix(rest.front() == '\\' ? add_escape(rest) : add_plain(rest));
  }

  size_t add_escape(std::string_view rest) {
    const uint32_t high = leading_unit(rest);
    const uint32_t low = high >> 10 == 0xD800 >> 10 ? leading_unit(rest.substr(6)) : 0;
    if (low >> 10 == 0xDC00 >> 10) {
      pattern += fmt::format("\\u{{{:x}}}", 0x10000 + ((high & 0x3FF) << 10) + (low & 0x3FF));
      return 12;
    }
    for (const auto& [name, abbreviation] : category_names) {
      if (!(rest.starts_with("\\p") || rest.starts_with("\\P")) || !rest.substr(2).starts_with(name))
        continue;
      pattern.append(rest.substr(0, 2)).append(abbreviation);
      return 2 + name.size();
    }
    const std::string_view escape = rest.substr(0, 2);
    // ECMAScript takes an escaped letter that means nothing as the letter. Perl's anchors keep their meaning.
    const bool is_letter =
        escape.size() == 2 && std::string_view("aeghijlmoqyCEFGHIJKLMNOQRTUVXY").contains(escape[1]);
    if (escape == "\\s" || escape == "\\S") {
      const std::string_view inside = escape == "\\s" ? spaces : non_spaces;
      pattern += class_start ? std::string(inside) : fmt::format("[{}]", inside);
    } else {
      pattern += is_letter ? escape.substr(1) : escape;
    }
    // In `[\w-.]` the hyphen stands for itself.
    if (class_start && starts_with_class_escape(escape) && rest.substr(2).starts_with('-')) {
      pattern += "\\-";
      return 3;
    }
    return escape.size();
  }

  size_t add_plain(std::string_view rest) {
    const char byte = rest.front();
    if (!class_start) {
      size_t count = 0;
      if (byte == '{') std::from_chars(rest.begin() + 1, rest.end(), count);
      largest_count = std::max(largest_count, count);
      if (byte == '[') class_start = rest.data();
    } else if (byte == ']') {
      longest_class = std::max<size_t>(longest_class, rest.data() - *class_start);
      class_start.reset();
    } else if (byte == '[' || (byte == '-' && starts_with_class_escape(rest.substr(1)))) {
      pattern += '\\';
    }
    pattern += byte;
    return 1;
  }

  std::string pattern;
  std::optional<const char*> class_start;
  size_t longest_class = 0;
  size_t largest_count = 0;
};

/// PCRE2's own match limit starts anew at each position and ignores runs, so it would allow cubic time. This
/// is called before each item of the pattern instead.
struct SearchMeter {
  static int on_item(pcre2_callout_block* block, void* self) {
    auto& meter = *static_cast<SearchMeter*>(self);
    const size_t moved =
        std::max(meter.position, block->current_position) - std::min(meter.position, block->current_position);
    meter.position = block->current_position;
    const size_t steps = (1 + (moved + meter.reach) / StepBudget::bytes_per_step) * meter.weight;
    return meter.budget.try_spend(steps) ? 0 : PCRE2_ERROR_CALLOUT;
  }

  StepBudget& budget;
  size_t reach = 0;
  size_t weight = 1;
  size_t position = 0;
};

}  // namespace

EcmaRegex::EcmaRegex(std::string_view pattern) {
  const Translation translation(pattern);
  const Owned<pcre2_compile_context> context(pcre2_compile_context_create(nullptr),
                                             pcre2_compile_context_free);
  pcre2_set_newline(context.get(), PCRE2_NEWLINE_ANYCRLF);
  pcre2_set_compile_extra_options(context.get(), PCRE2_EXTRA_ALT_BSUX | PCRE2_EXTRA_ALLOW_SURROGATE_ESCAPES);
  constexpr uint32_t options = PCRE2_UTF | PCRE2_DOLLAR_ENDONLY | PCRE2_ALLOW_EMPTY_CLASS |
                               PCRE2_MATCH_UNSET_BACKREF | PCRE2_AUTO_CALLOUT;
  int failure = 0;
  PCRE2_SIZE failure_offset = 0;
  pcre2_code* code =
      pcre2_compile(reinterpret_cast<PCRE2_SPTR>(translation.pattern.data()), translation.pattern.size(),
                    options, &failure, &failure_offset, context.get());
  if (code == nullptr) {
    throw Error::invalid(fmt::format("the pattern {} cannot be read: {}", in_quotes(pattern),
                                     tokenizing::describe_pcre2(failure)));
  }
  code_.reset(code, pcre2_code_free);

  uint32_t back_references = 0;
  pcre2_pattern_info(code, PCRE2_INFO_BACKREFMAX, &back_references);
  pcre2_pattern_info(code, PCRE2_INFO_SIZE, &compile_steps_);
  item_reach_ = back_references > 0 ? SIZE_MAX : translation.largest_count;
  step_weight_ += translation.longest_class / class_bytes_per_step;
}

bool EcmaRegex::search(std::string_view text, StepBudget& budget) const {
  budget.spend(StepBudget::steps_to_store + text.size() / StepBudget::bytes_per_step);
  SearchMeter meter{.budget = budget, .reach = std::min(item_reach_, text.size()), .weight = step_weight_};
  const Owned<pcre2_match_data> match(pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  const Owned<pcre2_match_context> context(pcre2_match_context_create(nullptr), pcre2_match_context_free);
  pcre2_set_callout(context.get(), SearchMeter::on_item, &meter);
  pcre2_set_heap_limit(context.get(), backtracking_kibibytes);

  const int result = pcre2_match(code_.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), 0,
                                 PCRE2_NO_UTF_CHECK, match.get(), context.get());
  if (result >= 0 || result == PCRE2_ERROR_NOMATCH) return result >= 0;
  throw Error::invalid(result == PCRE2_ERROR_CALLOUT
                           ? fmt::format("a pattern takes it past {} steps", limits::validation_steps)
                           : "a pattern cannot be matched: " + tokenizing::describe_pcre2(result));
}

}  // namespace reprise::validation
