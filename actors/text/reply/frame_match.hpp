#pragma once

#include <span>
#include <string_view>

#include "actors/text/reply/syntax.hpp"

namespace reprise {

/// Whether a text starts with a frame.
struct FrameMatch {
  /// `partial` means that the text ended first.
  enum class Status { no, partial, yes };

  bool is(Status wanted) const { return status == wanted; }

  Status status = Status::no;
  /// The frame's length in the text, without any white space after it.
  size_t bytes = 0;
  /// What stands for `$name`, once all of it has arrived.
  std::string_view name;
};

/// A frame is short, so the work is bounded however long `text` is. With `next`, that character must follow.
FrameMatch match_frame(std::string_view text, Frame frame, std::string_view next = {});
/// The best match, and the first among equals.
FrameMatch match_any_frame(std::string_view text, std::span<const Frame> frames, std::string_view next = {});

/// Where `mark` starts in `text`, or where a partial match at the end starts; otherwise the size of `text`.
size_t find_start(std::string_view text, std::string_view mark, bool is_last);

}  // namespace reprise
