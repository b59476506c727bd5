#include <fmt/format.h>

#include <boost/asio/detached.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/scope/defer.hpp>
#include <deque>
#include <unordered_map>
#include <utility>

#include "tools/bench/rivals/traffic/traffic.hpp"

namespace reprise::traffic {
namespace {

constexpr size_t block_tokens = 16;
constexpr size_t pool_blocks = 4'000'000;
constexpr size_t context_tokens = 262'144;

std::string http_chunk(std::string_view bytes) {
  return fmt::format("{:x}\r\n{}\r\n", bytes.size(), bytes);
}

std::string response(std::string_view body, std::string_view type = "application/json",
                     std::string_view status = "200 OK") {
  return fmt::format("HTTP/1.1 {}\r\ncontent-type: {}\r\ncontent-length: {}\r\n\r\n{}", status, type,
                     body.size(), body);
}

/// One mock vLLM, with a coroutine for each connection.
class MockEngine {
 public:
  explicit MockEngine(std::string_view model) : model_(model) {}

  Task accept(Executor executor, uint16_t port) {
    asio::basic_socket_acceptor<tcp, Executor> listener(executor, {asio::ip::address_v4::loopback(), port});
    while (true) {
      Socket socket = co_await listener.async_accept();
      asio::co_spawn(executor, serve(std::move(socket)), asio::detached);
    }
  }

 private:
  /// Any error ends the connection. That includes HTTP/2's preface, so like vLLM it has no gRPC.
  Task serve(Socket socket) {
    socket.set_option(tcp::no_delay(true));
    boost::beast::flat_buffer input;
    input.reserve(read_bytes);
    // These keep their memory from call to call.
    std::string body;
    std::string bytes;
    while (true) {
      body.clear();
      http::request_parser<http::string_body> parser(std::piecewise_construct, std::tuple(std::move(body)));
      parser.body_limit(boost::none);
      co_await http::async_read(socket, input, parser);
      auto& request = parser.get();
      body = std::move(request.body());
      if (request.method() == http::verb::post && request.target() == "/v1/chat/completions") {
        co_await chat(socket, body, bytes);
      } else {
        const std::string reply = describe(request.method() == http::verb::get ? request.target() : "");
        co_await asio::async_write(socket, asio::buffer(reply));
      }
    }
  }

  std::string describe(std::string_view path) const {
    if (path == "/health") return response("");
    if (path == "/version") return response(R"({"version":"0.32.0"})");
    if (path == "/metrics") return response(metrics(), "text/plain; version=0.0.4");
    if (path != "/v1/models")
      return response(R"({"detail":"Not Found"})", "application/json", "404 Not Found");
    return response(fmt::format(
        R"({{"object":"list","data":[{{"id":"{0}","object":"model","created":1798000000,"owned_by":"vllm",)"
        R"("root":"{0}","parent":null,"max_model_len":{1}}}]}})",
        model_, context_tokens));
  }

  std::string metrics() const {
    std::string text = fmt::format(
        "vllm:cache_config_info{{block_size=\"{}\",enable_prefix_caching=\"True\",engine=\"0\","
        "num_gpu_blocks=\"{}\"}} 1.0\n",
        block_tokens, pool_blocks);
    const auto add = [&](std::string_view name, size_t value) {
      text += fmt::format("vllm:{}{{engine=\"0\",model_name=\"{}\"}} {}.0\n", name, model_, value);
    };
    add("num_requests_running", running_);
    add("num_requests_waiting", 0);
    add("kv_cache_usage_perc", 0);
    add("prompt_tokens_total", prompt_tokens_);
    add("generation_tokens_total", generated_tokens_);
    return text;
  }

  Task chat(Socket& socket, std::string_view body, std::string& bytes) {
    const std::string_view directives = after(body, R"("mock conversation)").substr(0, 100);
    const size_t tokens = std::max(
        {number_after(body, R"("max_tokens")"), number_after(body, R"("max_completion_tokens")"), size_t{1}});
    const size_t prompt = std::max(number_after(directives, "prompt_tokens"), size_t{1});
    const size_t before = std::exchange(last_prompts_[number_after(directives, "")], prompt);
    const std::string usage = fmt::format(
        R"("usage":{{"prompt_tokens":{},"total_tokens":{},"completion_tokens":{},)"
        R"("prompt_tokens_details":{{"cached_tokens":{}}}}})",
        prompt, prompt + tokens, tokens, std::min(before, prompt - 1) / block_tokens * block_tokens);
    prompt_tokens_ += prompt;
    if (!after(body, R"("stream")").starts_with("true")) {
      generated_tokens_ += tokens;
      const std::string reply = whole_reply(tokens, usage);
      co_await asio::async_write(socket, asio::buffer(reply));
      co_return;
    }

    ++running_;
    const boost::scope::defer_guard on_end([this] { --running_; });
    const std::chrono::milliseconds pace(number_after(directives, "pace_ms"));
    bytes = stream_start_;
    asio::steady_timer::rebind_executor<Executor>::other timer(socket.get_executor());
    for (size_t token = 1; token < tokens; ++token) {
      bytes += token_;
      ++generated_tokens_;
      if (pace.count() == 0) continue;
      co_await asio::async_write(socket, asio::buffer(bytes));
      bytes.clear();
      // Rounding lets streams share a wake-up.
      timer.expires_at(std::chrono::ceil<std::chrono::milliseconds>(Clock::now() + pace));
      co_await timer.async_wait();
    }
    bytes += last_token_;
    ++generated_tokens_;
    if (after(body, R"("include_usage")").starts_with("true"))
      bytes += stream_event(R"("choices":[],)" + usage);
    bytes += stream_end_;
    co_await asio::async_write(socket, asio::buffer(bytes), whole_write);
  }

  std::string whole_reply(size_t tokens, std::string_view usage) const {
    std::string text;
    for (size_t token = 0; token < tokens; ++token) text += token_text;
    return response(completion(
        "chat.completion",
        fmt::format(
            R"("choices":[{{"index":0,"message":{{"role":"assistant","content":"{}"}},"logprobs":null,)"
            R"("finish_reason":"length"}}],{})",
            text, usage)));
  }

  std::string completion(std::string_view object, std::string_view fields) const {
    return fmt::format(
        R"({{"id":"chatcmpl-9c1d5e0b7a3f4628","object":"{}","created":1798000000,"model":"{}",{}}})", object,
        model_, fields);
  }

  std::string stream_event(std::string_view fields) const {
    return http_chunk(fmt::format("data: {}\n\n", completion("chat.completion.chunk", fields)));
  }

  std::string delta(std::string_view fields, std::string_view finish) const {
    return stream_event(fmt::format(
        R"("choices":[{{"index":0,"delta":{{{}}},"logprobs":null,"finish_reason":{},"token_ids":null}}])",
        fields, finish));
  }

  std::string model_;
  std::string stream_start_ =
      "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream; charset=utf-8\r\n"
      "transfer-encoding: chunked\r\n\r\n" +
      delta(R"("role":"assistant","content":"")", "null");
  std::string token_ = delta(fmt::format(R"("content":"{}")", token_text), "null");
  std::string last_token_ = delta(fmt::format(R"("content":"{}")", token_text), R"("length")");
  std::string stream_end_ = http_chunk("data: [DONE]\n\n") + http_chunk("");

  size_t running_ = 0;
  size_t prompt_tokens_ = 0;
  size_t generated_tokens_ = 0;
  /// The length of each conversation's last prompt.
  std::unordered_map<size_t, size_t> last_prompts_;
};

}  // namespace

void serve_mock(std::string_view model, std::span<const uint16_t> ports) {
  std::deque<MockEngine> engines;
  asio::io_context loop(BOOST_ASIO_CONCURRENCY_HINT_UNSAFE);
  for (const uint16_t port : ports)
    asio::co_spawn(loop, engines.emplace_back(model).accept(loop.get_executor(), port), rethrow);
  loop.run();
}

}  // namespace reprise::traffic
