#pragma once

#include <algorithm>
#include <span>
#include <string_view>

#include "actors/text/prompt_text.hpp"

namespace reprise::tokenizing {

/// Where a piece of text begins. Added tokens divide a text into segments, and some tokenizers put a space
/// before the first segment or before each.
enum class SegmentStart { of_text, of_segment, mid_segment };

/// A view of part of a prompt, which knows the bytes that came from the request.
class PromptView {
 public:
  explicit PromptView(const PromptText& prompt, SegmentStart start = SegmentStart::of_text)
      : text_(prompt.text), from_request_(prompt.from_request), start_(start) {}

  std::string_view text() const { return text_; }
  SegmentStart start() const { return start_; }

  /// A sub-view. Its `start()` is `later_start`, unless it begins where this view does.
  PromptView part(ByteRange range, SegmentStart later_start) const {
    PromptView result = *this;
    result.text_ = text_.substr(range.begin, range.end - range.begin);
    result.offset_ += range.begin;
    if (range.begin > 0) result.start_ = later_start;
    return result;
  }

  bool touches_request(ByteRange range) const {
    const auto next = first_ending_after(range.begin);
    return next != from_request_.end() && next->begin < offset_ + range.end;
  }

  PromptText copy() const {
    PromptText result{.text = std::string(text_)};
    const size_t end = offset_ + text_.size();
    for (auto range = first_ending_after(0); range != from_request_.end() && range->begin < end; ++range) {
      result.from_request.push_back(
          {std::max(range->begin, offset_) - offset_, std::min(range->end, end) - offset_});
    }
    return result;
  }

 private:
  std::span<const ByteRange>::iterator first_ending_after(size_t position) const {
    return std::ranges::upper_bound(from_request_, offset_ + position, {}, &ByteRange::end);
  }

  std::string_view text_;
  /// The ranges of the whole prompt, in which `text_` begins at `offset_`.
  std::span<const ByteRange> from_request_;
  size_t offset_ = 0;
  SegmentStart start_;
};

}  // namespace reprise::tokenizing
