#pragma once

#include "schema/chat.hpp"
#include "schema/json.hpp"

namespace reprise {

/// The messages and tools of a Chat Completions request. All the spellings of one conversation (content as a
/// string, as parts, null or absent) give the same chat.
Chat parse_openai_chat(const Json& body);

}  // namespace reprise
