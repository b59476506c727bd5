#include "actors/text/tokenizer/pre_tokenizer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "actors/text/tokenizer/settings.hpp"
#include "actors/text/tokenizer/utf8.hpp"
#include "actors/text/tokenizer/word_patterns.hpp"

namespace reprise::tokenizing {
namespace {

Splitter split_by_pattern(std::string_view pattern) {
  Splitter splitter{.pattern = Regex(pattern)};
  if (std::ranges::contains(word_patterns, pattern)) {
    splitter.always_splits = Regex(R"(\p{L}[^\p{L}\p{M}']|\p{N}\P{N})");
  }
  return splitter;
}

/// A pattern that matches `text` and nothing else.
std::string literally(std::string_view text) {
  std::string pattern;
  for (; !text.empty(); text.remove_prefix(first_character(text).size())) {
    pattern += fmt::format("\\x{{{:x}}}", static_cast<uint32_t>(first_code_point(text)));
  }
  return pattern;
}

Splitter split_after(std::string_view delimiter) {
  const std::string escaped = literally(delimiter);
  Splitter splitter{.pattern = Regex(escaped), .merges_with_previous = true};
  if (first_character(delimiter) == delimiter) {
    splitter.always_splits = Regex(fmt::format(R"({}[\s\S])", escaped));
    splitter.never_splits = Regex(fmt::format(R"([^{}][\s\S])", escaped));
  }
  return splitter;
}

PreTokenizerStep read_split(const Json& step) {
  const std::string_view behavior = step.at("behavior").as_string();
  const std::optional<Json> literal = step.at("pattern").find("String");
  // Inverting swaps the matches and the text between them, which matters only when one of them is merged.
  if (behavior == "MergedWithPrevious" && literal && !flag(step, "invert"))
    return {.splitter = split_after(nonempty_string(*literal))};
  if (behavior != "Isolated") throw unsupported(step.at("behavior"));
  if (literal) return {.splitter = split_by_pattern(literally(nonempty_string(*literal)))};
  const Json regex = step.at("pattern").at("Regex");
  const std::string_view pattern = regex.as_string();
  try {
    return {.splitter = split_by_pattern(pattern)};
  } catch (const Error& error) {
    throw regex.invalid(error.what());
  }
}

PreTokenizerStep read_digits(const Json& step) {
  const bool one_by_one = flag(step, "individual_digits");
  return {.splitter = Splitter{.pattern = Regex(one_by_one ? R"(\p{N})" : R"(\p{N}+)"),
                               .always_splits = Regex(one_by_one ? R"(\p{N})" : R"(\p{N}\P{N}|\P{N}\p{N})"),
                               .never_splits = Regex(R"(\P{N}\P{N})")}};
}

PreTokenizerStep read_byte_level(const Json& step) {
  PreTokenizerStep result{.prefix = flag(step, "add_prefix_space", true) ? " " : ""};
  if (flag(step, "use_regex", true)) result.splitter = split_by_pattern(gpt2_words);
  return result;
}

PreTokenizerStep read_metaspace(const Json& step) {
  const std::string marker(nonempty_string(step.at("replacement")));
  if (first_character(marker) != marker) throw step.at("replacement").invalid("must be one character");
  const std::string_view scheme = prepend_scheme(step);
  PreTokenizerStep result{.space_marker = marker,
                          .prefix = scheme == "never" ? "" : marker,
                          .prefix_only_text_start = scheme == "first"};
  if (flag(step, "split", true)) {
    const std::string escaped = literally(marker);
    result.splitter = Splitter{.pattern = Regex(fmt::format("{0}[^{0}]*", escaped)),
                               .always_splits = Regex(fmt::format(R"([\s\S]{})", escaped)),
                               .never_splits = Regex(fmt::format(R"([\s\S][^{}])", escaped))};
  }
  return result;
}

bool wants_prefix(const PreTokenizerStep& step, std::string_view piece, SegmentStart start) {
  const bool at_start =
      step.prefix_only_text_start ? start == SegmentStart::of_text : start != SegmentStart::mid_segment;
  return at_start && !piece.starts_with(step.prefix);
}

bool matches_boundary(const std::optional<Regex>& rule, const CharBoundary& boundary) {
  return rule && rule->find(std::string(boundary.before).append(boundary.after));
}

}  // namespace

PreTokenizer::PreTokenizer(const std::optional<Json>& settings) {
  for (const Json& step : steps_of(settings, "pretokenizers")) {
    if (is_byte_level_) throw step.invalid("comes after ByteLevel, which is not supported");
    const std::string_view type = step.at("type").as_string();
    if (type == "Split") {
      steps_.push_back(read_split(step));
    } else if (type == "Digits") {
      steps_.push_back(read_digits(step));
    } else if (type == "Metaspace") {
      steps_.push_back(read_metaspace(step));
    } else if (type == "ByteLevel") {
      steps_.push_back(read_byte_level(step));
      is_byte_level_ = true;
    } else {
      throw unsupported(step.at("type"));
    }
  }
  std::erase_if(steps_, [](const PreTokenizerStep& step) {
    return step.space_marker.empty() && step.prefix.empty() && !step.splitter;
  });
}

void PreTokenizer::split(std::string_view piece, SegmentStart start, const WordSink& sink,
                         size_t step_index) const {
  if (step_index == steps_.size()) return sink(piece);
  const PreTokenizerStep& step = steps_[step_index];

  std::string rewritten;
  if (!step.space_marker.empty()) piece = rewritten = replace_all(piece, " ", step.space_marker);
  if (wants_prefix(step, piece, start)) piece = rewritten = step.prefix + std::string(piece);

  size_t done = 0;
  const auto pass_on_up_to = [&](size_t end) {
    if (end == done) return;
    split(piece.substr(done, end - done), done == 0 ? start : SegmentStart::of_segment, sink, step_index + 1);
    done = end;
  };
  while (step.splitter && done < piece.size()) {
    const auto match = step.splitter->pattern.find(piece, done);
    if (!match) break;
    if (!step.splitter->merges_with_previous) pass_on_up_to(match->begin);
    pass_on_up_to(match->end);
  }
  pass_on_up_to(piece.size());
}

PreTokenizer::Outcome PreTokenizer::map_boundary(CharBoundary boundary) const {
  // A later step would add its prefix after an earlier step's split, but text that resumes there gets none.
  const auto has_prefix = [](const PreTokenizerStep& step) { return !step.prefix.empty(); };
  if (std::ranges::any_of(steps_ | std::views::drop(1), has_prefix)) return {};

  for (const PreTokenizerStep& step : steps_) {
    if (!step.space_marker.empty()) {
      if (boundary.before == " ") boundary.before = step.space_marker;
      if (boundary.after == " ") boundary.after = step.space_marker;
    }
    if (!step.splitter) continue;
    if (matches_boundary(step.splitter->always_splits, boundary))
      return {.kind = Outcome::Kind::between_words};
    if (!matches_boundary(step.splitter->never_splits, boundary)) return {};
  }
  return {.kind = Outcome::Kind::inside_word, .boundary = boundary};
}

}  // namespace reprise::tokenizing
