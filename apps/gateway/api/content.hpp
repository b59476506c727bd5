#pragma once

#include <set>
#include <string>

#include "schema/chat.hpp"
#include "schema/util/json.hpp"

namespace reprise {

/// How a message's images are handled.
enum class Media {
  /// Each is replaced by a note to the model.
  text_only,
  /// Each is converted to a Chat Completions part.
  translated,
  /// Every part that is not text is replaced by its hash. For passthrough requests, whose body is forwarded
  /// as it came.
  hashed,
};

/// The set of part, tool and field types in a request that the model is not given. The reply lists them.
class LeftOut {
 public:
  void note(std::string_view type);
  const std::set<std::string>& types() const { return types_; }

 private:
  std::set<std::string> types_;
};

/// Converts the content of any API's messages to text. It refuses no type of part, since an agent would
/// resend that part in every later turn.
class ContentReader {
 public:
  /// `left_out` must outlive it.
  ContentReader(Media media, LeftOut& left_out) : media_(media), left_out_(left_out) {}

  /// Adds one part to a message's content.
  void read_part(const Json& part, ChatMessage& message);
  /// Adds a string, or parts, which are joined by newlines.
  void read(const Json& content, ChatMessage& message);
  /// For content that cannot hold images.
  std::string text_of(const Json& content);
  /// Text that another provider encrypted is left out. Codex also puts plain text in this field, which is
  /// kept.
  std::string text_of_encrypted(const Json& holder);

 private:
  void read_image(const Json& part, ChatMessage& message);
  void read_document(const Json& block, ChatMessage& message);
  std::string text_of_file(const Json& part);
  /// Returns the note that replaces a part. `what` is a phrase such as "An image".
  std::string leave_out(const Json& part, std::string_view what);

  Media media_;
  LeftOut& left_out_;
  size_t parts_ = 0;
};

/// Formats a block or item that has no chat equivalent, such as a hosted tool's result, as a line for the
/// model. Encoded and encrypted members are omitted.
std::string as_note(const Json& item);

/// The item as JSON, without its ids and its encoded and encrypted members.
std::string readable_members(const Json& item);

}  // namespace reprise
