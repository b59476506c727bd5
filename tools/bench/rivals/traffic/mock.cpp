#include "tools/bench/rivals/traffic/mock.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <cstring>
#include <format>
#include <map>
#include <unordered_map>
#include <utility>
#include <vector>

#include "tools/bench/rivals/traffic/raw_http.hpp"

namespace reprise::traffic {
namespace {

constexpr size_t block_tokens = 16;
constexpr size_t pool_blocks = 4'000'000;
constexpr size_t context_tokens = 262'144;

/// What follows a key of JSON, without parsing it: inside a string, the key's quotes would be escaped.
std::string_view after(std::string_view json, std::string_view key) {
  const auto* found = static_cast<const char*>(memmem(json.data(), json.size(), key.data(), key.size()));
  if (found == nullptr) {
    return {};
  }
  const size_t value = json.find_first_not_of(": ", found - json.data() + key.size());
  return json.substr(std::min(value, json.size()), 100);
}

std::string http_chunk(std::string_view bytes) {
  return std::format("{:x}\r\n{}\r\n", bytes.size(), bytes);
}

std::string response(std::string_view body, std::string_view type = "application/json",
                     std::string_view status = "200 OK") {
  return std::format("HTTP/1.1 {}\r\ncontent-type: {}\r\ncontent-length: {}\r\n\r\n{}", status, type,
                     body.size(), body);
}

struct MockEngine {
  int listener;
  size_t running = 0;
  size_t prompt_tokens = 0;
  size_t generated_tokens = 0;
  std::unordered_map<size_t, size_t> last_prompts;

  std::string metrics(std::string_view model) const {
    std::string text = std::format(
        "vllm:cache_config_info{{block_size=\"{}\",enable_prefix_caching=\"True\",engine=\"0\","
        "num_gpu_blocks=\"{}\"}} 1.0\n",
        block_tokens, pool_blocks);
    const auto add = [&](std::string_view name, size_t value) {
      text += std::format("vllm:{}{{engine=\"0\",model_name=\"{}\"}} {}.0\n", name, model, value);
    };
    add("num_requests_running", running);
    add("num_requests_waiting", 0);
    add("kv_cache_usage_perc", 0);
    add("prompt_tokens_total", prompt_tokens);
    add("generation_tokens_total", generated_tokens);
    return text;
  }
};

struct MockConnection {
  MockConnection(int socket, MockEngine& engine) : link(socket), engine(engine) {}

  BufferedSocket link;
  MockEngine& engine;
  HttpMessage request;
  size_t tokens_left = 0;
  std::chrono::milliseconds pace{};
  std::string stream_end;
};

class Mock {
 public:
  Mock(std::string_view model, std::span<const uint16_t> ports)
      : model_(model),
        stream_start_(
            "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream; charset=utf-8\r\n"
            "transfer-encoding: chunked\r\n\r\n" +
            delta(R"("role":"assistant","content":"")", "null")),
        token_(delta(std::format(R"("content":"{}")", token_text), "null")),
        last_token_(delta(std::format(R"("content":"{}")", token_text), R"("length")")),
        next_number_(ports.size()) {
    for (const uint16_t port : ports) {
      engines_.push_back({.listener = listen_on(port)});
      poller_.add(engines_.back().listener, engines_.size() - 1);
    }
  }

  void step() {
    for (const epoll_event& event :
         poller_.wait(next_tokens_.empty() ? Clock::time_point::max() : next_tokens_.begin()->first)) {
      if (event.data.u64 < engines_.size()) {
        accept_connections(engines_[event.data.u64]);
      } else {
        serve(event.data.u64);
      }
    }
    const auto now = Clock::now();
    while (!next_tokens_.empty() && next_tokens_.begin()->first <= now) {
      const uint64_t number = next_tokens_.extract(next_tokens_.begin()).mapped();
      if (const auto found = connections_.find(number); found != connections_.end()) {
        send_tokens(number, found->second, {});
      }
    }
  }

 private:
  std::string completion(std::string_view object, std::string_view fields) const {
    return std::format(
        R"({{"id":"chatcmpl-9c1d5e0b7a3f4628","object":"{}","created":1798000000,"model":"{}",{}}})", object,
        model_, fields);
  }

  std::string stream_event(std::string_view fields) const {
    return http_chunk(std::format("data: {}\n\n", completion("chat.completion.chunk", fields)));
  }

  std::string delta(std::string_view fields, std::string_view finish) const {
    return stream_event(std::format(
        R"("choices":[{{"index":0,"delta":{{{}}},"logprobs":null,"finish_reason":{},"token_ids":null}}])",
        fields, finish));
  }

  void accept_connections(MockEngine& engine) {
    for (int socket = 0; (socket = accept4(engine.listener, nullptr, nullptr, SOCK_NONBLOCK)) >= 0;) {
      connections_.try_emplace(next_number_, socket, engine);
      poller_.add(socket, next_number_++);
    }
  }

  void serve(uint64_t number) {
    MockConnection& connection = connections_.at(number);
    if (!connection.link.exchange()) {
      return disconnect(number);
    }
    while (connection.request.consume(connection.link.input)) {
      if (connection.request.head().starts_with("pri ")) {  // Like vLLM, it has no HTTP/2 and so no gRPC.
        return disconnect(number);
      }
      if (connection.request.head().starts_with("post /v1/chat/completions ")) {
        chat(number, connection);
      } else {
        connection.link.send(describe(connection.engine, connection.request.head()));
      }
      connection.request.clear();
    }
  }

  void disconnect(uint64_t number) {
    const MockConnection& connection = connections_.at(number);
    connection.engine.running -= connection.tokens_left > 0 ? 1 : 0;
    connections_.erase(number);
  }

  std::string describe(const MockEngine& engine, std::string_view head) const {
    if (head.starts_with("get /health ")) {
      return response("");
    }
    if (head.starts_with("get /version ")) {
      return response(R"({"version":"0.32.0"})");
    }
    if (head.starts_with("get /metrics ")) {
      return response(engine.metrics(model_), "text/plain; version=0.0.4");
    }
    if (head.starts_with("get /v1/models ")) {
      return response(std::format(
          R"({{"object":"list","data":[{{"id":"{0}","object":"model","created":1798000000,"owned_by":"vllm",)"
          R"("root":"{0}","parent":null,"max_model_len":{1}}}]}})",
          model_, context_tokens));
    }
    return response(R"({"detail":"Not Found"})", "application/json", "404 Not Found");
  }

  void chat(uint64_t number, MockConnection& connection) {
    const std::string_view body = connection.request.body();
    const std::string_view directives = after(body, R"("mock conversation)");
    const size_t tokens = std::max({number_after(after(body, R"("max_tokens")"), ""),
                                    number_after(after(body, R"("max_completion_tokens")"), ""), size_t{1}});
    const size_t prompt = std::max(number_after(directives, "prompt_tokens"), size_t{1});
    const size_t before = std::exchange(connection.engine.last_prompts[number_after(directives, "")], prompt);
    const std::string usage = std::format(
        R"("usage":{{"prompt_tokens":{},"total_tokens":{},"completion_tokens":{},)"
        R"("prompt_tokens_details":{{"cached_tokens":{}}}}})",
        prompt, prompt + tokens, tokens, std::min(before, prompt - 1) / block_tokens * block_tokens);
    connection.engine.prompt_tokens += prompt;
    if (!after(body, R"("stream")").starts_with("true")) {
      connection.engine.generated_tokens += tokens;
      return connection.link.send(whole_reply(tokens, usage));
    }
    const bool wants_usage = after(body, R"("include_usage")").starts_with("true");
    connection.stream_end = wants_usage ? stream_event(R"("choices":[],)" + usage) : "";
    connection.stream_end += http_chunk("data: [DONE]\n\n") + http_chunk("");
    connection.tokens_left = tokens;
    connection.pace = std::chrono::milliseconds(number_after(directives, "pace_ms"));
    ++connection.engine.running;
    send_tokens(number, connection, stream_start_);
  }

  std::string whole_reply(size_t tokens, std::string_view usage) const {
    std::string text;
    for (size_t token = 0; token < tokens; ++token) {
      text += token_text;
    }
    return response(completion(
        "chat.completion",
        std::format(
            R"("choices":[{{"index":0,"message":{{"role":"assistant","content":"{}"}},"logprobs":null,)"
            R"("finish_reason":"length"}}],{})",
            text, usage)));
  }

  /// Sends `bytes` and one token, or every token if the stream is not paced.
  void send_tokens(uint64_t number, MockConnection& connection, std::string bytes) {
    do {
      bytes += --connection.tokens_left == 0 ? last_token_ : token_;
      ++connection.engine.generated_tokens;
    } while (connection.tokens_left > 0 && connection.pace.count() == 0);
    if (connection.tokens_left > 0) {
      next_tokens_.emplace(Clock::now() + connection.pace, number);
    } else {
      bytes += connection.stream_end;
      --connection.engine.running;
    }
    connection.link.send(bytes);
  }

  std::string model_;
  std::string stream_start_;
  std::string token_;
  std::string last_token_;
  Poller poller_;
  /// The poller knows an engine by its index, and a connection by a higher number that is never used again.
  std::vector<MockEngine> engines_;
  std::unordered_map<uint64_t, MockConnection> connections_;
  uint64_t next_number_;
  std::multimap<Clock::time_point, uint64_t> next_tokens_;
};

}  // namespace

void serve_mock(std::string_view model, std::span<const uint16_t> ports) {
  Mock mock(model, ports);
  while (true) {
    mock.step();
  }
}

}  // namespace reprise::traffic
