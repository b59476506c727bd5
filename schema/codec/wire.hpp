#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "schema/error.hpp"
#include "schema/ids.hpp"
#include "schema/runtime.capnp.h"
#include "schema/tier.hpp"

/// `read` and `write` convert between Cap'n Proto's structs and ours, so that policies never see KJ's types.
namespace reprise::wire {

inline std::string_view view(capnp::Text::Reader text) {
  return {text.cStr(), text.size()};
}

inline std::string copy(capnp::Text::Reader text) {
  return std::string(view(text));
}

/// For a setter of text.
inline capnp::Text::Reader text(const std::string& ours) {
  return {ours.c_str(), ours.size()};
}

inline std::string_view view(capnp::Data::Reader bytes) {
  return {bytes.asChars().begin(), bytes.size()};
}

/// For a setter of data.
inline capnp::Data::Reader binary(std::string_view ours) {
  return {reinterpret_cast<const kj::byte*>(ours.data()), ours.size()};
}

reprise::Address read(Address::Reader in);
void write(Address::Builder out, const reprise::Address& address);

reprise::Error read(Error::Reader in);
void write(Error::Builder out, const reprise::Error& error);

/// The overloads of `read` and `write`, as values to pass along.
inline constexpr auto reader = [](auto in) { return read(in); };
inline constexpr auto writer = [](auto out, const auto& value) { write(out, value); };

/// Converts each item of a list with `convert`.
auto read_list(auto list, auto convert) {
  std::vector<std::decay_t<decltype(convert(list[0]))>> items;
  items.reserve(list.size());
  for (const auto item : list) items.push_back(convert(item));
  return items;
}

/// Fills each item of `list`, which has the size of `items`, with `convert`.
void write_list(auto list, const auto& items, auto convert) {
  for (unsigned index = 0; const auto& item : items) convert(list[index++], item);
}

/// `out` has the size of `texts`.
void write_texts(capnp::List<capnp::Text>::Builder out, const auto& texts) {
  for (unsigned index = 0; const std::string& each : texts) out.set(index++, text(each));
}

/// Fills an array from a list, which a peer of another version may send longer or shorter.
template <class Array>
Array read_array(auto in, Array values = {}) {
  for (unsigned index = 0; index < in.size() && index < values.size(); ++index) values[index] = in[index];
  return values;
}

/// Figures by tier travel as a list, in the order of the tiers.
template <class Value>
ByTier<Value> read_by_tier(typename capnp::List<Value>::Reader in) {
  return {read_array(in, ByTier<Value>().values)};
}

/// For a setter of a list of numbers.
template <class Numbers>
kj::ArrayPtr<const typename Numbers::value_type> list(const Numbers& numbers) {
  return {numbers.data(), numbers.size()};
}

template <class Value>
kj::ArrayPtr<const Value> list(const ByTier<Value>& figures) {
  return list(figures.values);
}

/// Throws what Cap'n Proto throws for any other message that does not match its schema.
[[noreturn]] void unknown_enum_value();

/// Our value for one of Cap'n Proto's enum of the same order, which a newer peer may have extended.
template <class Ours>
Ours read_enum(auto theirs, Ours last) {
  if (static_cast<int>(theirs) > static_cast<int>(last)) unknown_enum_value();
  return static_cast<Ours>(theirs);
}

/// A count that is negative where it is not known.
inline std::optional<uint32_t> read_count(int64_t count) {
  return count < 0 ? std::nullopt : std::optional(static_cast<uint32_t>(count));
}

}  // namespace reprise::wire
