#include "actors/text/reply/calls/element_reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "schema/util/json_strings.hpp"

namespace reprise {
namespace {

/// Where a string is allowed, a longer value is one, unless it starts with a bracket.
constexpr size_t longest_scalar_bytes = 64;

}  // namespace

ElementReader::ElementReader(const CallSyntax& syntax, const Json& schema, bool is_lenient)
    : notation_(*syntax.arguments),
      key_frame_(
          fmt::format("{}{}{}{}", notation_.keys.open, name_slot, notation_.keys.close, notation_.colon)),
      value_close_(notation_.inside().strings.close),
      closer_(syntax.closer),
      property_kinds_(schema) {
  if (!is_lenient || !value_close_.starts_with('\n')) return;
  next_key_ = fmt::format("\n{}", notation_.keys.open);
  end_of_call_ = fmt::format("\n{}{}", notation_.object_close, closer_);
}

ArgumentReader::Status ElementReader::read(std::string_view& text, Finish finish, std::string& json) {
  std::optional<Status> status;
  while (!status) status = read_part(text, finish, json);
  return *status;
}

std::optional<ArgumentReader::Status> ElementReader::read_part(std::string_view& text, Finish finish,
                                                               std::string& json) {
  switch (part_) {
    case Part::key:
      return read_key(text, finish, json);
    case Part::value_start:
      return start_value(text, json);
    case Part::undecided:
      return read_undecided(text, finish, json);
    case Part::string:
      return read_string(text, finish, json);
    case Part::container:
      if (const Status status = container_.read(text, finish, json); status != Status::closed) return status;
      part_ = Part::container_end;
      return std::nullopt;
    case Part::container_end:
      const FrameMatch close = match_frame(text, value_close_);
      if (close.is(FrameMatch::Status::partial) && finish == Finish::none) return Status::open;
      text.remove_prefix(close.bytes);
      part_ = Part::key;
      return std::nullopt;
  }
  std::unreachable();
}

std::optional<ArgumentReader::Status> ElementReader::read_key(std::string_view& text, Finish finish,
                                                              std::string& json) {
  using Match = FrameMatch::Status;
  const FrameMatch close = match_frame(text, notation_.object_close);
  // A model may leave out that closing tag, and go on to the call's or end its reply.
  const FrameMatch closer = closer_.empty() ? close : match_frame(text, closer_);
  if (close.is(Match::yes) || closer.is(Match::yes) ||
      (finish == Finish::stop && without_leading_space(text).empty())) {
    text.remove_prefix(close.bytes);
    json += has_member_ ? "}" : "{}";
    return Status::closed;
  }
  const FrameMatch key = match_frame(text, key_frame_);
  if (!key.is(Match::yes))
    return std::max({key.status, close.status, closer.status}) == Match::no ? Status::broken : Status::open;
  json += fmt::format("{}{}: ", std::exchange(has_member_, true) ? ", " : "{", json_string(key.name));
  kinds_ = property_kinds_.of(key.name);
  text.remove_prefix(key.bytes);
  part_ = Part::value_start;
  return std::nullopt;
}

std::optional<ArgumentReader::Status> ElementReader::start_value(std::string_view& text, std::string& json) {
  if (text.empty()) return Status::open;
  if (notation_.colon.ends_with('\n') && text.starts_with('\n')) text.remove_prefix(1);
  if (kinds_ == grammar::kind::string) return start_string(json);
  searched_bytes_ = 0;
  part_ = Part::undecided;
  return std::nullopt;
}

std::optional<ArgumentReader::Status> ElementReader::read_undecided(std::string_view& text, Finish finish,
                                                                    std::string& json) {
  const bool has_bracket = is_container(text);
  if (has_bracket && !allows(grammar::kind::string)) {
    container_ = {};
    part_ = Part::container;
    return std::nullopt;
  }
  const auto [start, mark] = find_end_of_value(text.substr(searched_bytes_), finish);
  searched_bytes_ += start;
  if (allows(grammar::kind::string) && !has_bracket && searched_bytes_ > longest_scalar_bytes)
    return start_string(json);
  if (mark.empty()) return finish == Finish::none ? Status::open : std::optional<Status>(start_string(json));

  // A value of the wrong type is passed on, for the client to refuse.
  const unsigned kinds = allows(grammar::kind::string) ? kinds_ : grammar::kind::any;
  const std::optional<std::string> value =
      as_value(text.substr(0, searched_bytes_), kinds & ~grammar::kind::string);
  if (!value) return start_string(json);
  json += *value;
  text.remove_prefix(searched_bytes_);
  return end_value(text, mark);
}

std::optional<ArgumentReader::Status> ElementReader::read_string(std::string_view& text, Finish finish,
                                                                 std::string& json) {
  const auto [start, mark] = find_end_of_value(text, finish);
  move_escaped(text, start, json);
  if (mark.empty()) return Status::open;
  json += '"';
  return end_value(text, mark);
}

MarkMatch ElementReader::find_end_of_value(std::string_view text, Finish finish) const {
  return find_mark(text, {value_close_, without_leading_space(value_close_), next_key_, end_of_call_},
                   finish != Finish::none);
}

std::nullopt_t ElementReader::end_value(std::string_view& text, std::string_view mark) {
  if (value_close_.ends_with(mark)) text.remove_prefix(mark.size());
  part_ = Part::key;
  return std::nullopt;
}

bool ElementReader::is_container(std::string_view value) const {
  value = without_leading_space(value.substr(0, longest_scalar_bytes));
  return (value.starts_with('{') && allows(grammar::kind::object)) ||
         (value.starts_with('[') && allows(grammar::kind::array));
}

std::nullopt_t ElementReader::start_string(std::string& json) {
  json += '"';
  part_ = Part::string;
  return std::nullopt;
}

}  // namespace reprise
