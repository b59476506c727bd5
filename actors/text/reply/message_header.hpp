#pragma once

#include <string_view>

#include "actors/text/reply/frame_match.hpp"

namespace reprise {

/// The header of one of Harmony's messages. Its `name` is that of the function that the message is to, if
/// any.
struct MessageHeader : FrameMatch {
  bool is_reasoning = false;
};

/// A header's role, recipient, channel and content type may come in any order, and any may be missing.
MessageHeader read_message_header(std::string_view text);

}  // namespace reprise
