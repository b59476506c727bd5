#include "actors/text/tokenizer/normalizer.hpp"

#include "actors/text/tokenizer/nfc.hpp"
#include "actors/text/tokenizer/settings.hpp"
#include "actors/text/tokenizer/utf8.hpp"

namespace reprise::tokenizing {
namespace {

/// Makes edits to a text from left to right, and moves the request's ranges with it.
class Rewriter {
 public:
  explicit Rewriter(const PromptText& source) : source_(source.text) {
    result_.text.reserve(source_.size());
    result_.from_request = source.from_request;
  }

  std::string_view source() const { return source_; }

  void replace(ByteRange old, std::string_view content) {
    keep_up_to(old.begin);
    // A range that covers part of what is replaced grows to cover all of the replacement.
    for (; has_bound() && bound() < old.end; ++bounds_moved_) {
      bound() = result_.text.size() + (at_range_end() ? content.size() : 0);
    }
    result_.text += content;
    consumed_ = old.end;
  }

  PromptText finish() {
    keep_up_to(source_.size());
    return std::move(result_);
  }

 private:
  void keep_up_to(size_t end) {
    for (; has_bound() && bound() <= end; ++bounds_moved_)
      bound() = result_.text.size() + bound() - consumed_;
    result_.text += source_.substr(consumed_, end - consumed_);
  }

  bool has_bound() const { return bounds_moved_ < 2 * result_.from_request.size(); }
  bool at_range_end() const { return bounds_moved_ % 2 == 1; }
  /// The first begin or end of a range that is still an offset into the source.
  size_t& bound() {
    ByteRange& range = result_.from_request[bounds_moved_ / 2];
    return at_range_end() ? range.end : range.begin;
  }

  std::string_view source_;
  PromptText result_;
  size_t consumed_ = 0;
  size_t bounds_moved_ = 0;
};

/// The first place from `offset` on whose character is, or is not, a boundary for NFC.
size_t find_nfc_boundary(std::string_view text, size_t offset, bool is_boundary) {
  while (offset < text.size()) {
    const std::string_view character = first_character(text.substr(offset));
    if ((character.size() == 1 || is_nfc_boundary(character)) == is_boundary) break;
    offset += character.size();
  }
  return offset;
}

void rewrite_as_nfc(Rewriter& rewriter) {
  const std::string_view text = rewriter.source();
  for (size_t end = 0; end < text.size();) {
    const size_t suspect = find_nfc_boundary(text, end, false);
    if (suspect == text.size()) break;
    end = find_nfc_boundary(text, suspect, true);
    const std::string_view base = suspect == 0 ? "" : last_character(text.substr(0, suspect));
    const size_t begin = suspect - base.size();
    const std::string composed = to_nfc(text.substr(begin, end - begin));
    if (composed == text.substr(begin, end - begin)) continue;
    // The base may be the last character of a control token, which must not become the request's.
    const size_t kept = composed.starts_with(base) ? base.size() : 0;
    rewriter.replace({begin + kept, end}, std::string_view(composed).substr(kept));
  }
}

void rewrite_each(Rewriter& rewriter, std::string_view pattern, std::string_view content) {
  const std::string_view text = rewriter.source();
  for (size_t found = text.find(pattern); found != std::string_view::npos;
       found = text.find(pattern, found + pattern.size())) {
    rewriter.replace({found, found + pattern.size()}, content);
  }
}

std::optional<CharBoundary> map_through_nfc(const CharBoundary& boundary) {
  const bool unchanged = is_nfc_boundary(boundary.before) && is_nfc_boundary(boundary.after) &&
                         !boundary.next.empty() && is_nfc_boundary(boundary.next);
  return unchanged ? std::optional(boundary) : std::nullopt;
}

std::optional<CharBoundary> map_through_replace(const CharBoundary& boundary, std::string_view pattern,
                                                std::string_view content) {
  const bool swaps_characters = first_character(pattern) == pattern && !content.empty();
  if (!swaps_characters && (pattern.contains(boundary.before) || pattern.contains(boundary.after)))
    return std::nullopt;
  return CharBoundary{.before = boundary.before == pattern ? last_character(content) : boundary.before,
                      .after = boundary.after == pattern ? first_character(content) : boundary.after};
}

}  // namespace

Normalizer::Normalizer(const std::optional<Json>& settings) {
  for (const Json& step : steps_of(settings, "normalizers")) {
    const std::string_view type = step.at("type").as_string();
    if (type == "NFC") {
      steps_.push_back({.kind = Step::Kind::nfc});
    } else if (type == "Prepend") {
      steps_.push_back({.kind = Step::Kind::prepend, .content = std::string(step.at("prepend").as_string())});
    } else if (type == "Replace") {
      steps_.push_back({.kind = Step::Kind::replace,
                        .pattern = std::string(literal_pattern(step)),
                        .content = std::string(step.at("content").as_string())});
    } else {
      throw unsupported(step.at("type"));
    }
  }
}

PromptText Normalizer::apply(const PromptView& segment) const {
  PromptText result = segment.copy();
  for (const Step& step : steps_) {
    Rewriter rewriter(result);
    switch (step.kind) {
      case Step::Kind::nfc:
        rewrite_as_nfc(rewriter);
        break;
      case Step::Kind::prepend:
        if (segment.start() != SegmentStart::mid_segment && !result.text.empty())
          rewriter.replace({}, step.content);
        break;
      case Step::Kind::replace:
        rewrite_each(rewriter, step.pattern, step.content);
        break;
    }
    result = rewriter.finish();
  }
  return result;
}

std::optional<CharBoundary> Normalizer::map_boundary(CharBoundary boundary) const {
  std::optional<CharBoundary> mapped = boundary;
  for (const Step& step : steps_) {
    if (step.kind == Step::Kind::nfc) mapped = map_through_nfc(*mapped);
    if (step.kind == Step::Kind::replace) mapped = map_through_replace(*mapped, step.pattern, step.content);
    if (!mapped) break;
  }
  return mapped;
}

}  // namespace reprise::tokenizing
