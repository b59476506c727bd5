#pragma once

#include <memory>
#include <string_view>

#include "actors/text/jinja/arena.hpp"

namespace reprise::jinja {

struct Program;

/// A Jinja template in the dialect of transformers' chat templates. Immutable, thread-safe and cheap to copy.
class Template {
 public:
  /// Throws an `Error` that names the line, and the construct if it is one that is not supported.
  explicit Template(std::string_view source);

  /// `variables` live in `arena`. Room for `expected_bytes` of output is made at the start.
  PromptText render(Arena& arena, const Dict& variables, size_t expected_bytes = 0) const;

 private:
  std::shared_ptr<const Program> program_;
};

}  // namespace reprise::jinja
