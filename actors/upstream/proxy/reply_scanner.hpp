#pragma once

#include <string>
#include <string_view>

#include "actors/upstream/http_client.hpp"
#include "schema/upstream.hpp"

namespace reprise {

/// Splits an engine's response into the events to relay unchanged, and the final usage or error. It parses
/// only events that may hold one of those.
class ReplyScanner {
 public:
  explicit ReplyScanner(bool streams) : streams_(streams) {}

  /// The whole events that have now arrived. After a failure, they are those that came before it.
  std::string push(HttpProgress&& progress);

  bool has_ended() const { return has_ended_; }
  const std::optional<Error>& failure() const { return failure_; }
  /// Whether the response is a stream with no finish reason so far.
  bool lacks_finish_reason() const { return streams_ && !has_finish_reason_; }
  /// The buffered bytes of an incomplete event or body.
  size_t partial_bytes() const { return pending_.size(); }
  const EngineUsage& usage() const { return usage_; }
  /// The value of `UpstreamResult::closing`.
  std::string take_closing() { return std::move(closing_); }

 private:
  std::string filter_events(std::string events);
  std::string filter_each_event(std::string_view events);
  /// Says whether the event is to be passed on.
  bool read_event(std::string_view event);
  void read_whole(const HttpProgress& last);
  void fail(Error error);

  bool streams_;
  std::string pending_;
  bool has_finish_reason_ = false;
  bool has_done_event_ = false;
  bool has_ended_ = false;
  std::optional<Error> failure_;
  EngineUsage usage_;
  std::string closing_;
};

}  // namespace reprise
