// The global functions: Jinja's own, and the two that transformers adds.

#include <ctime>

#include "actors/text/jinja/access.hpp"
#include "actors/text/jinja/builtins/builtins.hpp"
#include "actors/text/jinja/printing.hpp"
#include "schema/limits.hpp"

namespace reprise::jinja {

namespace {

Dict& dict_from_arguments(const BuiltinCall& call) {
  Dict& dict = call.arena.new_dict();
  for (const Value& source : call.arguments.positional) {
    const auto pairs =
        source.dict() != nullptr ? pairs_of(call.arena, *source.dict()).items : items_of(call.arena, source);
    for (const Value& item : pairs) {
      const auto pair = items_of(call.arena, item);
      if (pair.size() != 2) throw Error::invalid("a dict is made from pairs");
      dict.set(call.arena, pair[0], pair[1]);
    }
  }
  for (size_t index = 0; const std::string_view keyword : call.arguments.keywords) {
    dict.set(call.arena, keyword, call.arguments.keyword_values[index++]);
  }
  return dict;
}

Value function_range(const BuiltinCall& call) {
  const bool has_start = call.find("stop") != nullptr;
  const int64_t stop = call.at(has_start ? "stop" : "start").as_integer();
  const int64_t step = call.integer_or("step", 1);
  if (step == 0) throw Error::invalid("the step of a range cannot be zero");
  TextOrigin origin = TextOrigin::model;
  for (const Value& argument : call.arguments.positional) origin = origin | argument.origin();

  List numbers;
  for (int64_t number = has_start ? call.at("start").as_integer() : 0;
       step > 0 ? number < stop : number > stop;) {
    if (numbers.items.size() == limits::template_range_items) {
      throw Error::invalid("a range has more than " + std::to_string(limits::template_range_items) +
                           " items");
    }
    call.arena.append(numbers, {number, origin});
    if (__builtin_add_overflow(number, step, &number)) break;
  }
  return numbers;
}

Value function_raise_exception(const BuiltinCall& call) {
  throw Error::invalid(std::string(to_text(call.arena, call.at("message")).bytes()));
}

Value function_strftime_now(const BuiltinCall& call) {
  const Text& format = call.at("format").as_text();
  const std::time_t seconds = std::chrono::system_clock::to_time_t(call.arena.now());
  std::tm calendar{};
  gmtime_r(&seconds, &calendar);

  // `strftime` gives 0 both for an empty result and for one that does not fit, so a space goes first.
  const std::string padded = " " + std::string(format.bytes());
  std::array<char, 1024> buffer{};
  call.arena.spend_on_bytes(padded.size() + buffer.size());
  const size_t size = std::strftime(buffer.data(), buffer.size(), padded.c_str(), &calendar);
  if (size == 0) throw Error::invalid("the format of strftime_now is too long");
  return copy_text(call.arena, std::string_view(buffer.data(), size).substr(1), format.origin());
}

}  // namespace

std::span<const Builtin> global_functions() {
  static constexpr auto table = std::to_array<Builtin>({
      {"dict", [](const BuiltinCall& call) -> Value { return &dict_from_arguments(call); }, {Builtin::any}},
      {"namespace",
       [](const BuiltinCall& call) -> Value { return Namespace{&dict_from_arguments(call)}; },
       {Builtin::any}},
      {"raise_exception", function_raise_exception, {"message"}},
      {"range", function_range, {"start", "stop", "step"}},
      {"strftime_now", function_strftime_now, {"format"}},
  });
  return table;
}

}  // namespace reprise::jinja
