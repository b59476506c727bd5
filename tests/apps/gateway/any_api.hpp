#pragma once

#include <deque>
#include <string>
#include <vector>

#include "apps/gateway/api/api_request.hpp"
#include "tests/support/simulated_server.hpp"

/// A test client that writes one request in any of the three chat APIs, and parses any of their replies.
namespace reprise::any_api {

struct ChatRequest {
  std::vector<ChatMessage> messages;
  /// Offers the function `add`.
  bool has_tools = false;
  /// Gives text as parts, and not as strings.
  bool in_parts = false;
  uint32_t max_tokens = 400;
  std::string stop;
  /// Further members of the body, each after a comma.
  std::string more;
};

struct ParsedReply {
  std::string reasoning;
  std::string text;
  std::vector<ToolCall> calls;
  Finish finish = Finish::none;
  int64_t prompt_tokens = 0;
  int64_t cached_tokens = 0;
  std::string worker;
};

std::string path_of(Api api);
std::string body_of(Api api, const ChatRequest& request, bool stream = false);
/// For a stream, it joins the deltas.
ParsedReply parse_reply(Api api, const FakeClient& client);

/// A simulated server whose model gives scripted replies.
class ScriptedServer : public SimulatedServer {
 public:
  explicit ScriptedServer(ServerShape shape = {})
      : ScriptedServer(std::move(shape), std::make_shared<std::deque<char>>()) {}

  /// Sets the next reply, which comes a byte to a token.
  void script_reply(std::string_view bytes) {
    scheduler.run_for(std::chrono::seconds(1));  // A job that a stop string has ended may take one more step.
    script_->assign(bytes.begin(), bytes.end());
  }

  Client ask(Api api, const ChatRequest& request, bool stream = false, Headers headers = {}) {
    return await(send({"POST", path_of(api), std::move(headers), body_of(api, request, stream)}));
  }

 private:
  ScriptedServer(ServerShape shape, const std::shared_ptr<std::deque<char>>& script);

  std::shared_ptr<std::deque<char>> script_;
};

}  // namespace reprise::any_api
