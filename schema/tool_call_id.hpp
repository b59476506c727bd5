#pragma once

#include <string>
#include <string_view>

namespace reprise {

/// A tool call's id for a client: `own`, which is unique, with an upstream engine's id inside it if there is
/// one. An engine's ids may repeat, and have characters that clients refuse; but a template may need them
/// back, as Kimi's names the function nowhere else.
std::string tool_call_id(std::string own, std::string_view engine_id);

/// The engine's id inside one of those. Any other id is returned as it is.
std::string engine_call_id(std::string_view id);

}  // namespace reprise
