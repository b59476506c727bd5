#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "schema/error.hpp"
#include "schema/util/json.hpp"

namespace reprise {

/// The text that replaces a removed content part. `what` is such as "An image".
std::string left_out_note(std::string_view what);

/// Whether an engine has said that it takes no images, recordings or videos, or not so many.
bool is_about_media(const Error& refusal);

/// A chat's body with the refused media replaced by notes. If the error gives a limit, that many of the
/// latest stay. Gives nothing if no part would change.
std::optional<std::string> without_refused_media(const Json& body, const Error& refusal);

}  // namespace reprise
