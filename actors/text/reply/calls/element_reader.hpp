#pragma once

#include "actors/text/grammar/value_kinds.hpp"
#include "actors/text/reply/calls/argument_reader.hpp"
#include "actors/text/reply/frame_match.hpp"

namespace reprise {

/// Reads arguments that are elements with untyped values, such as `<parameter=n>5</parameter>`. The tool's
/// schema gives the types. Where it allows several, a value is a string only if it is nothing else.
class ElementReader : public ArgumentReader {
 public:
  /// Under a grammar every value is closed. Without one it `is_lenient`, and where tags start their lines,
  /// the next element or the end of the call ends a value too.
  ElementReader(const CallSyntax& syntax, const Json& schema, bool is_lenient);

  Status read(std::string_view& text, Finish finish, std::string& json) override;

 private:
  enum class Part { key, value_start, undecided, string, container, container_end };

  // Each returns nothing if it has moved to another part.
  std::optional<Status> read_key(std::string_view& text, Finish finish, std::string& json);
  std::optional<Status> start_value(std::string_view& text, std::string& json);
  std::optional<Status> read_undecided(std::string_view& text, Finish finish, std::string& json);
  std::optional<Status> read_string(std::string_view& text, Finish finish, std::string& json);
  std::optional<Status> read_part(std::string_view& text, Finish finish, std::string& json);

  MarkMatch find_end_of_value(std::string_view text, Finish finish) const;
  /// Consumes `mark`, unless it belongs to what follows the value.
  std::nullopt_t end_value(std::string_view& text, std::string_view mark);
  bool allows(unsigned kinds) const { return (kinds_ & kinds) != 0; }
  bool is_container(std::string_view value) const;
  std::nullopt_t start_string(std::string& json);

  const grammar::Notation& notation_;
  std::string key_frame_;
  std::string_view value_close_;
  std::string_view closer_;
  /// What else ends a value. Empty if nothing does.
  std::string next_key_;
  std::string end_of_call_;
  grammar::PropertyKinds property_kinds_;
  Part part_ = Part::key;
  bool has_member_ = false;
  /// Those of the value that is being read.
  unsigned kinds_ = 0;
  /// How much of an undecided value is known not to have its end.
  size_t searched_bytes_ = 0;
  JsonReader container_;
};

}  // namespace reprise
