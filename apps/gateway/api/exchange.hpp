#pragma once

#include <functional>
#include <memory>

#include "apps/gateway/api/reply_memory.hpp"
#include "apps/gateway/api/reply_writer.hpp"
#include "apps/net/http.hpp"
#include "schema/time.hpp"

namespace reprise {

/// The response to one request, of any API. A stream's head waits a while for the first delta, so that
/// whatever goes wrong before then gets a proper status.
class Exchange {
 public:
  Exchange(const ApiRequest& request, ReplyContext context, std::unique_ptr<Responder> responder,
           ReplyMemory memory, Time now);
  Exchange(Exchange&&) = default;
  /// Fails a response that is not complete, so that its client knows to try again.
  ~Exchange();

  /// `taken` is called, on any thread, when the delta has left our hands. Says whether there was room for it:
  /// if not, the response has failed.
  bool add(size_t call, const Delta& delta, Time now, std::function<void()> taken);
  /// Says whether the response is now complete: this was the last call, or it failed.
  bool end_call(const Result<Usage>& outcome);
  /// Breaks a stream's silence if it has lasted too long. Says how soon to call this again.
  Duration keep_alive(Time now);

 private:
  void begin(const Delta& first = {});
  void fail(const Error& error);
  /// Sends the last of what the writer has.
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
