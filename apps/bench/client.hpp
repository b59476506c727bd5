#pragma once

#include <functional>
#include <stop_token>

#include "apps/bench/reply_reader.hpp"
#include "apps/net/curl_client.hpp"

namespace reprise::bench {

/// The server to call, and the settings that all calls share.
struct Endpoint {
  /// With or without `/v1`.
  std::string url = "http://127.0.0.1:8080";
  std::string model;
  std::string api_key;
  /// The CA bundle, if not libcurl's.
  std::string ca_file;
  bool ignores_eos = true;

  /// The URL without credentials or `/v1`, which is safe to print. Throws an `Error` if it is not an HTTP
  /// URL.
  std::string address() const;
};

struct PromptMessage {
  std::string role;
  std::string content;
};

struct ChatCall {
  std::vector<PromptMessage> messages;
  std::string user;
  uint32_t reply_tokens = 0;
  /// Whole lines, such as `x-reprise-class: agent`.
  std::vector<std::string> headers;
  /// For how long the server may send nothing.
  std::chrono::seconds stall_timeout{600};
};

/// The code of the `Error` for a server that cannot be reached.
inline constexpr std::string_view unreachable = "unreachable";

/// A chat completions client that streams any number of calls at once, on the calling thread. Destroying it
/// closes the open ones. A 429, 503 or 529 is an `Error` that says to back off.
class Client {
 public:
  /// Gets the number of chunks with text that have just arrived.
  using OnChunks = std::function<void(size_t, Time)>;
  using OnEnd = std::function<void(Result<Reply>)>;

  Client(Endpoint endpoint, std::stop_token stop) : endpoint_(std::move(endpoint)), curl_(std::move(stop)) {}

  void start(const ChatCall& call, OnEnd on_end, OnChunks on_chunks = {});
  /// Waits until something arrives, the deadline passes or a stop is requested, and runs the callbacks.
  void poll(Time deadline);
  bool is_stopped() const { return curl_.is_stopped(); }

  // These block, and throw an `Error` on failure. After a stop request its code is `cancelled`.
  Reply complete(const ChatCall& call) { return complete_all({call}).front(); }
  std::vector<Reply> complete_all(const std::vector<ChatCall>& calls);
  std::string get(std::string_view path);
  void sleep(Seconds length);

 private:
  CurlRequest request_for(std::string_view path, std::chrono::seconds stall_timeout) const;
  /// Throws an `Error` unless the response is a complete 200.
  void check(const CurlResponse& response, std::string_view path) const;
  void wait_until(const std::function<bool()>& is_done, Time deadline = Time::max());

  Endpoint endpoint_;
  CurlClient curl_;
};

inline Time now() {
  return std::chrono::steady_clock::now();
}

inline Time after(Time start, Seconds length) {
  return start + std::chrono::ceil<Duration>(length);
}

inline Error interrupted() {
  return {Remedy::fix_request, "interrupted", "cancelled"};
}

}  // namespace reprise::bench
