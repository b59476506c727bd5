#include "actors/text/jinja/template.hpp"

#include "actors/text/jinja/interpreter.hpp"

namespace reprise::jinja {

Template::Template(std::string_view source) : program_(parse(source)) {}

PromptText Template::render(Arena& arena, const Dict& variables, size_t expected_bytes) const {
  TextBuilder output(arena);
  output.reserve(expected_bytes);
  Interpreter(*program_, arena, variables).run(output);
  return output.take();
}

}  // namespace reprise::jinja
