#include <gtest/gtest.h>

#include <cmath>

#include "actors/upstream/health/upstream_info.hpp"
#include "actors/upstream/proxy/reply_scanner.hpp"
#include "apps/net/request_reader.hpp"
#include "apps/net/response_reader.hpp"
#include "schema/util/server_events.hpp"
#include "tests/fuzz/target.hpp"

namespace reprise::fuzz {
namespace {

/// Shows `read` what has come of the input, piece by piece, until it says that it has had enough.
void feed_in_pieces(std::string_view input, size_t piece_bytes,
                    const std::function<bool(std::string_view&)>& read) {
  std::string unread;
  for (size_t sent = 0; sent < input.size(); sent += piece_bytes) {
    unread += input.substr(sent, piece_bytes);
    std::string_view rest = unread;
    if (read(rest)) return;
    unread = std::string(rest);
  }
}

HttpRequest received(std::string_view input, size_t piece_bytes) {
  RequestReader reader("::1");
  feed_in_pieces(input, piece_bytes, [&](std::string_view& bytes) {
    reader.read(bytes);
    if (reader.has_head()) reader.read(bytes);
    return reader.is_complete();
  });
  if (!reader.is_complete()) throw Error::invalid("the request is cut short");
  return std::move(reader.request());
}

/// The data that is passed on of an engine's response, unless it tells of a failure.
std::optional<std::string> relayed(std::string_view input, size_t piece_bytes) {
  ResponseReader reader;
  ReplyScanner scanner(input.contains("event-stream"));
  std::string events;
  feed_in_pieces(input, piece_bytes, [&](std::string_view& bytes) {
    if (const auto fault = reader.read(bytes)) throw Error::invalid(*fault);
    if (reader.has_update()) events += scanner.push(reader.take_update());
    return reader.is_complete() || scanner.has_ended();
  });
  if (scanner.failure()) return std::nullopt;
  std::string data;
  for (const std::string_view event : server_events(events)) data += data_of(event);
  return data + scanner.take_closing();
}

}  // namespace

/// A client's request or an engine's response, which must not depend on how it was cut; or an engine's list
/// of models, or its metrics.
void read_http(std::string_view input) {
  constexpr size_t small_piece_bytes = 7;
  if (input.starts_with("HTTP/")) {
    EXPECT_EQ(relayed(input, small_piece_bytes), relayed(input, input.size()));
  } else if (input.contains(" HTTP/")) {
    const HttpRequest whole = received(input, input.size());
    const HttpRequest pieced = received(input, small_piece_bytes);
    EXPECT_EQ(std::tie(pieced.path, pieced.headers, pieced.body),
              std::tie(whole.path, whole.headers, whole.body));
  } else if (input.starts_with('{')) {
    EXPECT_FALSE(ModelListing::read(JsonDocument(input).root()).models.empty());
  } else {
    for (const auto rank : {std::optional<uint32_t>(), std::optional(0U)})
      EXPECT_FALSE(std::isnan(EngineMetrics::read(input, rank).work.value_or(0)));
  }
}

}  // namespace reprise::fuzz
