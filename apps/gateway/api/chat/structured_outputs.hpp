#pragma once

#include "schema/call.hpp"
#include "schema/util/json.hpp"

namespace reprise {

/// Whether it has a schema or a grammar for the reply's text.
bool is_constrained(const Generation& generation);

/// Reads the schema or the grammar that a request to Chat Completions or Completions demands of its reply:
/// `response_format`, vLLM's `structured_outputs`, or a field of another engine's. Throws an `Error` for two.
void read_structured_outputs(const Json& body, Generation& generation);

}  // namespace reprise
