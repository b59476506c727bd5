#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "actors/text/json_text.hpp"
#include "actors/text/reply/reply_rules.hpp"

namespace reprise {

/// Converts a call's arguments from a model's notation to JSON as they arrive. The JSON has the spacing of a
/// chat template's `tojson`, and does not depend on how the text is chunked.
class ArgumentReader {
 public:
  enum class Status { open, closed, broken };

  static std::unique_ptr<ArgumentReader> make(const ReplyRules& rules, const OfferedTool& tool);

  virtual ~ArgumentReader() = default;

  /// Consumes what it can from the front of `text`, and appends to `json`. `finish` is `none` while more may
  /// come. If the arguments are broken, `text` starts at the fault.
  virtual Status read(std::string_view& text, Finish finish, std::string& json) = 0;

 protected:
  /// Moves `bytes` from the front of `text` into a JSON string.
  static void move_escaped(std::string_view& text, size_t bytes, std::string& json);
  /// `word` as JSON if it is a value of one of `kinds`, in JSON's or Python's spelling.
  static std::optional<std::string> as_value(std::string_view word, unsigned kinds);
};

/// Reads a JSON object or array. It escapes the control characters that a model leaves bare in a string.
class JsonReader : public ArgumentReader {
 public:
  Status read(std::string_view& text, Finish finish, std::string& json) override;

 private:
  JsonScanner scanner_;
  bool follows_space_ = false;
  bool follows_word_ = false;
};

}  // namespace reprise
