#pragma once

#include <string>

#include "actors/upstream/health/upstream_info.hpp"

namespace reprise {

/// Restates a `ForwardedRequest`'s fields, which are in vLLM's words, for this kind of engine. Throws an
/// `Error` for one that the engine has no word for, since it would ignore it.
std::string fields_for_engine(EngineKind kind, const std::string& fields);

}  // namespace reprise
