#include "actors/text/reply/frame_match.hpp"

#include <algorithm>
#include <cctype>

#include "actors/text/json_text.hpp"
#include "actors/text/reply_text.hpp"

namespace reprise {
namespace {

/// A name ends at the punctuation that follows it in its frame, or at white space if a word does.
size_t name_length(std::string_view text, std::string_view rest_of_frame) {
  const std::string_view after = without_leading_space(rest_of_frame).substr(0, 1);
  const bool precedes_word = after.empty() || std::isalnum(static_cast<unsigned char>(after.front())) != 0;
  return text.find_first_of(precedes_word ? json_white_space : after);
}

}  // namespace

FrameMatch match_frame(std::string_view text, Frame frame, std::string_view next) {
  using Status = FrameMatch::Status;
  text = text.substr(0, longest_frame_bytes);
  FrameMatch match{text.size() == longest_frame_bytes ? Status::no : Status::partial};
  std::string_view unread = text;
  while (!(frame = without_leading_space(frame)).empty()) {
    unread = without_leading_space(unread);
    if (unread.empty()) return match;
    if (frame.starts_with('$')) {
      const bool is_name = frame.starts_with(name_slot);
      frame.remove_prefix(is_name ? name_slot.size() : id_slot.size());
      const size_t length = name_length(unread, without_leading_space(frame).empty() ? next : frame);
      if (length == std::string_view::npos) return match;
      if (is_name) match.name = without_trailing_space(unread.substr(0, length));
      unread.remove_prefix(length);
    } else {
      if (unread.front() != frame.front()) return {};
      unread.remove_prefix(1);
      frame.remove_prefix(1);
    }
  }
  const std::string_view after = without_leading_space(unread);
  if (!next.empty() && after.empty()) return match;
  if (!after.starts_with(next)) return {};
  return {Status::yes, text.size() - unread.size(), match.name};
}

FrameMatch match_any_frame(std::string_view text, std::span<const Frame> frames, std::string_view next) {
  FrameMatch best;
  for (const Frame frame : frames) {
    const FrameMatch match = match_frame(text, frame, next);
    if (match.status > best.status) best = match;
  }
  return best;
}

MarkMatch find_mark(std::string_view text, std::initializer_list<std::string_view> marks, bool is_last) {
  MarkMatch first{text.size()};
  for (const std::string_view mark : marks) {
    if (mark.empty()) continue;
    const size_t found = text.find(mark);
    const bool is_whole = found != std::string_view::npos;
    const size_t start = is_whole ? found : text.size() - (is_last ? 0 : partial_match_length(text, mark));
    if (start < first.start) first = {start, is_whole ? mark : ""};
  }
  return first;
}

}  // namespace reprise
