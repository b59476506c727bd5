#include "actors/text/reply/calls/element_reader.hpp"

#include <fmt/format.h>

#include <utility>

#include "actors/text/reply/frame_match.hpp"
#include "schema/util/json_strings.hpp"

namespace reprise {
namespace {

/// Where a string is allowed, a longer value is one, unless it starts with a bracket.
constexpr size_t longest_scalar_bytes = 64;

}  // namespace

ElementReader::ElementReader(const grammar::Notation& notation, const Json& schema)
    : notation_(notation),
      key_frame_(fmt::format("{}{}{}{}", notation.keys.open, name_slot, notation.keys.close, notation.colon)),
      value_close_(notation.inside().strings.close),
      property_kinds_(schema) {}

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
      if (!read_string(text, value_close_, finish, json)) return Status::open;
      json += '"';
      part_ = Part::key;
      break;
    case Part::container:
      if (const Status status = container_.read(text, finish, json); status != Status::closed) return status;
      part_ = Part::container_end;
      break;
    case Part::container_end:
      const FrameMatch close = match_frame(text, value_close_);
      if (!close.is(FrameMatch::Status::yes))
        return close.is(FrameMatch::Status::no) ? Status::broken : Status::open;
      text.remove_prefix(close.bytes);
      part_ = Part::key;
      break;
  }
  return std::nullopt;
}

std::optional<ArgumentReader::Status> ElementReader::read_key(std::string_view& text, Finish finish,
                                                              std::string& json) {
  const FrameMatch close = match_frame(text, notation_.object_close);
  // A model may end its reply without the closing tags.
  if (close.is(FrameMatch::Status::yes) || (finish == Finish::stop && without_leading_space(text).empty())) {
    text.remove_prefix(close.is(FrameMatch::Status::yes) ? close.bytes : text.size());
    json += has_member_ ? "}" : "{}";
    return Status::closed;
  }
  const FrameMatch key = match_frame(text, key_frame_);
  if (!key.is(FrameMatch::Status::yes))
    return key.is(FrameMatch::Status::no) && close.is(FrameMatch::Status::no) ? Status::broken : Status::open;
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
  const std::string_view mark = without_leading_space(value_close_);
  searched_bytes_ += find_start(text.substr(searched_bytes_), mark, finish != Finish::none);
  if (allows(grammar::kind::string) && !has_bracket && searched_bytes_ > longest_scalar_bytes)
    return start_string(json);
  if (!text.substr(searched_bytes_).starts_with(mark))
    return finish == Finish::none ? Status::open : std::optional<Status>(start_string(json));

  // A value of the wrong type is passed on, for the client to refuse.
  const unsigned kinds = allows(grammar::kind::string) ? kinds_ : grammar::kind::any;
  const std::optional<std::string> value =
      as_value(text.substr(0, searched_bytes_), kinds & ~grammar::kind::string);
  if (!value) return start_string(json);
  json += *value;
  text.remove_prefix(searched_bytes_ + mark.size());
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
