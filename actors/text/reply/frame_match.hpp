#pragma once

#include <span>
#include <string_view>

#include "actors/text/reply/syntax.hpp"

namespace reprise {

inline constexpr size_t longest_frame_bytes = 1024;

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

struct MarkMatch {
  /// Where the first mark starts, or where one may start once more text has come; otherwise the text's size.
  size_t start = 0;
  /// Empty unless a whole mark is there.
  std::string_view mark;
};

/// Empty marks are ignored.
MarkMatch find_mark(std::string_view text, std::initializer_list<std::string_view> marks, bool is_last);

}  // namespace reprise
