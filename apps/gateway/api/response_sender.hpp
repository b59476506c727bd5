#pragma once

#include <functional>
#include <memory>

#include "apps/gateway/api/reply_memory.hpp"
#include "apps/gateway/api/reply_writer.hpp"
#include "apps/net/http.hpp"
#include "schema/time.hpp"

namespace reprise {

/// Drives the HTTP response to one request of any API. A stream's head waits a while for the first delta, so
/// that an early error gets a status code.
class ResponseSender {
 public:
  ResponseSender(const ApiRequest& request, ReplyContext context, std::unique_ptr<Responder> responder,
                 ReplyMemory memory, Time now);
  ResponseSender(ResponseSender&&) = default;
  /// Fails a response that is not complete, so that its client knows to try again.
  ~ResponseSender();

  /// `on_written` is called, on any thread, once the socket has taken the delta. Returns false, and fails the
  /// response, if the memory budget is exhausted.
  bool add(size_t call, const Delta& delta, Time now, std::function<void()> on_written);
  /// Returns whether the response is now complete: this was the last call, or it failed.
  bool end_call(const Result<Usage>& outcome);
  /// Sends a keep-alive if the stream has been silent for too long. Returns the delay until the next check.
  Duration keep_alive(Time now);

 private:
  void begin(const Delta& first = {});
  void fail(const Error& error);
  /// Sends the writer's remaining output, and ends the response.
  void end();
  HttpResponse head() const;

  std::unique_ptr<ReplyWriter> writer_;
  /// Null once the response is complete.
  std::unique_ptr<Responder> responder_;
  ReplyMemory memory_;
  Vendor vendor_;
  size_t open_calls_;
  Time silent_since_;
  bool begun_ = false;
  Usage usage_;
};

}  // namespace reprise
