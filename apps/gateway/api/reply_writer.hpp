#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "apps/gateway/api/api_request.hpp"
#include "apps/gateway/api/reprise_object.hpp"
#include "apps/net/http.hpp"
#include "schema/util/json_writer.hpp"

namespace reprise {

/// The facts that a `ReplyWriter` needs which are not in the request.
struct ReplyContext {
  CallId id{};
  std::string model;
  int64_t created_s = 0;
  /// The client gives up on a 429, and retries only a stream that fails.
  bool retries_only_streams = false;
  /// If set, it is called with the response's id and assistant message before the client gets either.
  std::function<void(const std::string& id, ChatMessage assistant_message)> save;
  Places places;
  LeftOut left_out;
};

/// Formats the output of a request's calls for one API: as server-sent events if the request streams, or else
/// as one body at the end.
class ReplyWriter {
 public:
  virtual ~ReplyWriter() = default;

  const std::string& id() const { return id_; }
  bool streams() const { return streams_; }
  /// Whether it buffers the deltas until the end.
  virtual bool keeps_reply() const { return !streams_; }
  /// Returns and clears the output written so far.
  std::string take_output() { return std::exchange(output_, {}); }

  /// Called when a stream opens. `first` is the first delta, or an empty one if a keep-alive came before it.
  virtual void begin(const Delta& /*first*/) {}
  /// `call` is an index into the request's calls.
  virtual void add(size_t call, const Delta& delta) = 0;
  virtual void finish(const Usage& usage) = 0;

  // Only for a stream. The defaults are those of Chat Completions.
  virtual void keep_alive() { write(": keep-alive\n\n"); }
  virtual void fail(const Error& error) { write_event("", error_response(error).body); }
  /// Whether clients look for this error in a stream, even when it could have a status.
  virtual bool belongs_in_stream(const Error& /*error*/) const { return false; }

 protected:
  ReplyWriter(const char* id_prefix, const ApiRequest& request, ReplyContext context)
      : context_(std::move(context)), id_(id_prefix + to_string(context_.id)), streams_(request.stream) {}

  const ReplyContext& context() const { return context_; }
  void write_reprise(JsonWriter& json, const Usage& usage) const {
    write_reprise_object(json, usage, context_.id, context_.places, context_.left_out);
  }

  void write(std::string_view text) { output_ += text; }
  /// `name` may be empty.
  void write_event(std::string_view name, std::string_view data) {
    if (!name.empty()) output_.append("event: ").append(name).append("\n");
    output_.append("data: ").append(data).append("\n\n");
  }

 private:
  ReplyContext context_;
  std::string id_;
  bool streams_;
  std::string output_;
};

/// For Chat Completions and Completions.
std::unique_ptr<ReplyWriter> make_completions_writer(const ApiRequest& request, ReplyContext context);
/// For the same two APIs, when an upstream engine formats the reply.
std::unique_ptr<ReplyWriter> make_passthrough_writer(const ApiRequest& request, ReplyContext context);
std::unique_ptr<ReplyWriter> make_responses_writer(const ApiRequest& request, ReplyContext context);
std::unique_ptr<ReplyWriter> make_messages_writer(const ApiRequest& request, ReplyContext context);

}  // namespace reprise
