#include "actors/text/reply/message_header.hpp"

#include "actors/text/json_text.hpp"

namespace reprise {
namespace {

std::string_view word_after(std::string_view header, std::string_view mark) {
  const size_t found = header.find(mark);
  if (found == std::string_view::npos) return {};
  header = without_leading_space(header.substr(found + mark.size()));
  return header.substr(0, header.find_first_of("< \n"));
}

}  // namespace

MessageHeader read_message_header(std::string_view text) {
  using Status = FrameMatch::Status;
  constexpr std::string_view last_marker = "<|message|>";
  constexpr std::string_view function_prefix = "functions.";
  constexpr std::array<Frame, 2> starts{"<|", "to="};
  if (const FrameMatch start = match_any_frame(text, starts); !start.is(Status::yes)) return {start};
  const size_t length = text.substr(0, longest_frame_bytes).find(last_marker);
  if (length == std::string_view::npos)
    return {{text.size() < longest_frame_bytes ? Status::partial : Status::no}};

  const std::string_view header = text.substr(0, length);
  std::string_view recipient = word_after(header, "to=");
  if (recipient.starts_with(function_prefix)) recipient.remove_prefix(function_prefix.size());
  return {{Status::yes, length + last_marker.size(), recipient},
          word_after(header, "<|channel|>") == "analysis"};
}

}  // namespace reprise
