#pragma once

#include <optional>
#include <string>
#include <vector>

#include "schema/time.hpp"
#include "schema/util/json.hpp"

/// `reprise bench`: load for any OpenAI-compatible server, in real time.
namespace reprise::bench {

struct Reply {
  Seconds ttft() const { return first_token - sent; }

  std::string text;
  Time sent;
  /// The time of the finish reason, if there was no text.
  Time first_token;
  /// When each chunk with text arrived.
  std::vector<Time> chunks;
  /// When the finish reason arrived.
  std::optional<Time> finished;

  uint32_t prompt_tokens = 0;
  uint32_t reply_tokens = 0;
  std::optional<uint32_t> cached_tokens;
  /// Only Reprise names it.
  std::string worker;
};

/// Parses a streamed chat completion from bytes that may be split anywhere. Throws an `Error` if they are not
/// one.
class ReplyReader {
 public:
  explicit ReplyReader(Time sent) { reply_.sent = sent; }

  /// Returns the number of chunks with text that these bytes complete.
  size_t feed(std::string_view bytes, Time now);
  Reply finish() &&;

 private:
  void read_event(std::string_view data, Time now);
  void read_choice(const Json& choice, Time now);
  void read_usage(const Json& usage);

  Reply reply_;
  std::string pending_;
  bool has_events_ = false;
  bool has_usage_ = false;
};

/// The message in the body of an error response, or else the body, in quotes.
std::string error_message_in(std::string_view body);

}  // namespace reprise::bench
