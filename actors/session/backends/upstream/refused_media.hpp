#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "schema/error.hpp"
#include "schema/util/json.hpp"

namespace reprise {

/// What a model reads in place of a part. `what` is such as "An image".
std::string left_out_note(std::string_view what);

/// Whether an engine has said that it takes no images, recordings or videos, or not so many.
bool is_about_media(const Error& refusal);

/// A chat's body with notes in place of the media that such a refusal is about. Where it gives a limit, that
/// many of the latest stay. Nothing if that would change nothing.
std::optional<std::string> without_refused_media(const Json& body, const Error& refusal);

}  // namespace reprise
