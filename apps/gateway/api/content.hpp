#pragma once

#include <set>
#include <string>

#include "schema/chat.hpp"
#include "schema/util/json.hpp"

namespace reprise {

/// What becomes of a message's images.
enum class Media {
  /// A note to the model stands in for each.
  text_only,
  /// They are kept in the shape that Chat Completions has.
  translated,
  /// Only their marks are kept, and those of all other parts that are not text, since the request goes on as
  /// it came.
  marked,
};

/// The types of the parts, tools and fields of a request that its model is not given. Its reply lists them.
class LeftOut {
 public:
  void note(std::string_view type);
  const std::set<std::string>& types() const { return types_; }

 private:
  std::set<std::string> types_;
};

/// Turns the content of any API's messages into text. It refuses no type of part: an agent would send that
/// part again with every later turn.
class ContentReader {
 public:
  /// `left_out` must outlive it.
  ContentReader(Media media, LeftOut& left_out) : media_(media), left_out_(left_out) {}

  /// Adds one part to a message's content.
  void read_part(const Json& part, ChatMessage& message);
  /// Adds a string, or parts, which are joined by newlines.
  void read(const Json& content, ChatMessage& message);
  /// For a place that can hold no image.
  std::string text_of(const Json& content);
  /// What another provider's server has encrypted cannot be read. Codex puts plain text in the same field.
  std::string text_of_encrypted(const Json& holder);

 private:
  void read_image(const Json& part, ChatMessage& message);
  void read_document(const Json& block, ChatMessage& message);
  std::string text_of_file(const Json& part);
  /// The note that stands in for a part. `what` is such as "An image".
  std::string leave_out(const Json& part, std::string_view what);

  Media media_;
  LeftOut& left_out_;
  size_t parts_ = 0;
};

/// A block or an item that has no form of its own in a chat, such as a hosted tool's result, as a line for
/// the model to read. Its encoded and encrypted members are not in it.
std::string as_note(const Json& item);

/// The same, as JSON and without its ids.
std::string readable_members(const Json& item);

}  // namespace reprise
