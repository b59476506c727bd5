#pragma once

#include <string_view>

#include "schema/error.hpp"

namespace reprise {

/// Maps any engine's error status and body to an `Error`. An error in a stream has the status 200, with the
/// real status in its body.
///
/// | Code | The engine | Remedy |
/// |---|---|---|
/// | `context_length_exceeded`, or none | finds fault with the request | `fix_request` |
/// | `unavailable` | is not what it was: it refuses our key, or lacks the model | `retry_elsewhere` |
/// | `overloaded` | is full | `back_off` |
/// | `upstream_error` | has failed at this request, as another may too | `retry_elsewhere` |
Error engine_error(unsigned status, std::string_view body);

}  // namespace reprise
