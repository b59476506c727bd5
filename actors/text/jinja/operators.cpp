#include "actors/text/jinja/operators.hpp"

#include <fmt/format.h>

#include <cmath>

#include "actors/text/jinja/access.hpp"
#include "actors/text/jinja/builtins/formatting.hpp"
#include "actors/text/jinja/printing.hpp"
#include "actors/text/jinja/strings.hpp"

namespace reprise::jinja {

namespace {

Error mismatch(std::string_view verb, const Value& left, const Value& right) {
  if (left.is<Undefined>()) return left.wrong_type("a value");
  if (right.is<Undefined>()) return right.wrong_type("a value");
  return Error::invalid(fmt::format("cannot {} {} and {}", verb, left.type_name(), right.type_name()));
}

int64_t integer_result(Operator operation, int64_t left, int64_t right) {
  int64_t result = 0;
  bool overflows = false;
  switch (operation) {
    case Operator::add:
      overflows = __builtin_add_overflow(left, right, &result);
      break;
    case Operator::subtract:
      overflows = __builtin_sub_overflow(left, right, &result);
      break;
    case Operator::multiply:
      overflows = __builtin_mul_overflow(left, right, &result);
      break;
    case Operator::power:
      for (result = 1; right > 0; right /= 2) {
        if (right % 2 == 1) result = integer_result(Operator::multiply, result, left);
        if (right > 1) left = integer_result(Operator::multiply, left, left);
      }
      break;
    default: {
      if (right == -1) return operation == Operator::modulo ? 0 : integer_result(Operator::subtract, 0, left);
      // Python rounds a quotient down, where C++ rounds it towards zero.
      const int64_t correction = left % right != 0 && (left < 0) != (right < 0) ? 1 : 0;
      result = operation == Operator::modulo ? left % right + correction * right : left / right - correction;
    }
  }
  if (overflows) throw Error::invalid("an integer outgrows 64 bits");
  return result;
}

double real_result(Operator operation, double left, double right) {
  switch (operation) {
    case Operator::add:
      return left + right;
    case Operator::subtract:
      return left - right;
    case Operator::multiply:
      return left * right;
    case Operator::divide:
      return left / right;
    case Operator::power:
      return std::pow(left, right);
    case Operator::floor_divide:
      return std::copysign(std::round((left - real_result(Operator::modulo, left, right)) / right),
                           left / right);
    default: {
      const double rest = std::fmod(left, right);
      if (rest == 0) return std::copysign(0.0, right);
      return (rest < 0) != (right < 0) ? rest + right : rest;
    }
  }
}

Value calculate(Operator operation, const Value& left, const Value& right) {
  if (!left.is_number() || !right.is_number()) throw mismatch("calculate with", left, right);
  const bool divides =
      operation == Operator::divide || operation == Operator::floor_divide || operation == Operator::modulo;
  if (divides && right.as_number() == 0) throw Error::invalid("division by zero");

  const TextOrigin origin = left.origin() | right.origin();
  const bool is_whole = left.is_integer() && right.is_integer() && operation != Operator::divide &&
                        (operation != Operator::power || right.as_integer() >= 0);
  if (is_whole) return {integer_result(operation, left.as_integer(), right.as_integer()), origin};
  return {Real{real_result(operation, left.as_number(), right.as_number())}, origin};
}

bool are_like_lists(const Value& left, const Value& right) {
  return left.is<List>() && right.is<List>() && left.get_if<List>()->kind == right.get_if<List>()->kind;
}

Value add(Arena& arena, const Value& left, const Value& right) {
  if (left.is<Text>() && right.is<Text>()) {
    const Text& first = left.as_text();
    const Text& second = right.as_text();
    if (!first.is_markup() && !second.is_markup()) return concatenate(arena, first, second);
    return concatenate(arena, escape_html(arena, first), escape_html(arena, second)).as_markup();
  }
  if (are_like_lists(left, right)) {
    List sum = *left.get_if<List>();
    for (const Value& item : right.get_if<List>()->items) arena.append(sum, item);
    return sum;
  }
  if (!left.is_number() || !right.is_number()) throw mismatch("add", left, right);
  return calculate(Operator::add, left, right);
}

Value multiply(Arena& arena, const Value& left, const Value& right) {
  if (left.is_integer() && (right.is<Text>() || right.is<List>())) return multiply(arena, right, left);
  if (!left.is<Text>() && !left.is<List>()) return calculate(Operator::multiply, left, right);

  Value product = left.is<Text>() ? Value(Text()) : Value(List{.kind = left.get_if<List>()->kind});
  for (int64_t count = right.as_integer(); count > 0; --count) {
    arena.spend(1);
    product = add(arena, product, left);
  }
  return product;
}

bool contains(Arena& arena, const Value& container, const Value& wanted) {
  if (const auto* text = container.get_if<Text>()) {
    return find_text(arena, text->bytes(), wanted.as_text().bytes()) != std::string_view::npos;
  }
  if (const Dict* dict = container.dict()) return dict->find(arena, wanted) != nullptr;
  return std::ranges::any_of(items_of(arena, container),
                             [&](const Value& item) { return equal(arena, item, wanted); });
}

bool equal_dicts(Arena& arena, const Dict& left, const Dict& right) {
  return left.members().size() == right.members().size() &&
         std::ranges::all_of(left.members(), [&](const Dict::Member& member) {
           const Value* other = right.find(arena, member.key);
           return other != nullptr && equal(arena, member.value, *other);
         });
}

}  // namespace

Value operate(Arena& arena, Operator operation, const Value& left, const Value& right) {
  switch (operation) {
    case Operator::add:
      return add(arena, left, right);
    case Operator::multiply:
      return multiply(arena, left, right);
    case Operator::modulo:
      if (left.is<Text>()) return format_percent(arena, left.as_text(), right);
      return calculate(operation, left, right);
    case Operator::concatenate:
      return concatenate(arena, to_text(arena, left), to_text(arena, right));
    case Operator::equal:
      return equal(arena, left, right);
    case Operator::not_equal:
      return !equal(arena, left, right);
    case Operator::less:
      return std::is_lt(compare(arena, left, right));
    case Operator::less_or_equal:
      return std::is_lteq(compare(arena, left, right));
    case Operator::greater:
      return std::is_gt(compare(arena, left, right));
    case Operator::greater_or_equal:
      return std::is_gteq(compare(arena, left, right));
    case Operator::in:
      return contains(arena, right, left);
    case Operator::not_in:
      return !contains(arena, right, left);
    default:
      return calculate(operation, left, right);
  }
}

Value negate(const Value& number) {
  if (number.is_integer())
    return {integer_result(Operator::subtract, 0, number.as_integer()), number.origin()};
  return {Real{-number.as_number()}, number.origin()};
}

bool equal(Arena& arena, const Value& left, const Value& right) {
  const Arena::DepthGuard depth_guard(arena);
  if (left.is<Text>() && right.is<Text>()) {
    if (left.as_text().size() != right.as_text().size()) return false;
    arena.spend_on_bytes(left.as_text().size());
    return left.as_text().bytes() == right.as_text().bytes();
  }
  if (left.is_number() && right.is_number()) return std::is_eq(compare(arena, left, right));
  if (are_like_lists(left, right)) {
    return std::ranges::equal(left.get_if<List>()->items, right.get_if<List>()->items,
                              [&](const Value& one, const Value& other) { return equal(arena, one, other); });
  }
  if (left.dict() != nullptr && right.dict() != nullptr) {
    return left.dict() == right.dict() || equal_dicts(arena, *left.dict(), *right.dict());
  }
  if (left.is<Namespace>() && right.is<Namespace>()) {
    return left.get_if<Namespace>()->attributes == right.get_if<Namespace>()->attributes;
  }
  return (left.is<None>() && right.is<None>()) || (left.is<Undefined>() && right.is<Undefined>());
}

std::partial_ordering compare(Arena& arena, const Value& left, const Value& right) {
  const Arena::DepthGuard depth_guard(arena);
  if (left.is_integer() && right.is_integer()) return left.as_integer() <=> right.as_integer();
  if (left.is_number() && right.is_number()) return left.as_number() <=> right.as_number();
  if (left.is<Text>() && right.is<Text>()) {
    // UTF-8 sorts by byte as it does by code point.
    arena.spend_on_bytes(std::min(left.as_text().size(), right.as_text().size()));
    return left.as_text().bytes() <=> right.as_text().bytes();
  }
  if (!are_like_lists(left, right)) throw mismatch("compare", left, right);
  const auto first = left.get_if<List>()->items;
  const auto second = right.get_if<List>()->items;
  for (size_t index = 0; index < std::min(first.size(), second.size()); ++index) {
    if (!equal(arena, first[index], second[index])) return compare(arena, first[index], second[index]);
  }
  return first.size() <=> second.size();
}

}  // namespace reprise::jinja
