#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <boost/asio/as_tuple.hpp>
#include <fstream>
#include <iostream>
#include <sstream>
#include <vector>

#include "schema/util/percentile.hpp"
#include "tools/bench/rivals/traffic/traffic.hpp"

namespace reprise::traffic {
namespace {

constexpr std::chrono::seconds load_timeout{90};
constexpr std::chrono::milliseconds poll_interval{100};
/// Well under every router's queue limit.
constexpr size_t max_opening = 256;

size_t count_tokens(std::string_view body) {
  size_t count = 0;
  for (size_t found = 0; (found = body.find(token_text, found)) != std::string_view::npos; ++found) ++count;
  return count;
}

/// Sends a script's calls, with a coroutine for each connection, and counts the replies.
class ScriptLoad {
 public:
  ScriptLoad(uint16_t port, const std::filesystem::path& script) : port_(port), paragraphs_(1) {
    std::ifstream lines(script);
    for (std::string line; std::getline(lines, line);) {
      if (line.empty()) {
        paragraphs_.emplace_back();
      } else {
        paragraphs_.back().push_back(line);
      }
    }
    if (std::ranges::any_of(paragraphs_, std::ranges::empty))
      throw std::runtime_error(fmt::format("{} is missing or has an empty connection", script.string()));
    start_ = Clock::now();
    open_connections();
  }

  size_t connections() const { return paragraphs_.size(); }
  size_t begun() const { return begun_; }
  size_t ended() const { return ended_; }
  bool is_overdue() const { return Clock::now() > start_ + load_timeout; }

  /// Returns early once every connection has ended.
  void step() { loop_.run_for(poll_interval); }

  std::string figures() {
    const std::chrono::duration<double> wall = Clock::now() - start_;
    return fmt::format(R"({{"calls":{},"tokens":{},"prompt_tokens":{},"cached_tokens":{},"wall_s":{},)"
                       R"("p50_ms":{},"p99_ms":{}}})",
                       calls_ms_.size(), tokens_, prompt_tokens_, cached_tokens_, wall.count(),
                       percentile(calls_ms_, 0.5), percentile(calls_ms_, 0.99));
  }

 private:
  void open_connections() {
    for (; started_ < connections() && started_ - begun_ < max_opening; ++started_)
      asio::co_spawn(loop_, send_calls(paragraphs_[started_]), rethrow);
  }

  Task send_calls(std::span<const std::string> lines) {
    Socket socket(loop_);
    boost::beast::flat_buffer input;
    input.reserve(read_bytes);
    std::string body;
    std::string reply;
    bool has_token = false;
    for (const std::string_view line : lines) {
      body.resize(number_after(line, ""));
      body += line.substr(line.find(' ') + 1);
      const std::string head = fmt::format(
          "POST /v1/chat/completions HTTP/1.1\r\nhost: 127.0.0.1:{}\r\ncontent-type: application/json\r\n"
          "content-length: {}\r\n\r\n",
          port_, body.size());
      if (!socket.is_open()) {
        co_await socket.async_connect({asio::ip::address_v4::loopback(), port_});
        socket.set_option(tcp::no_delay(true));
      }
      const Clock::time_point sent = Clock::now();
      co_await asio::async_write(socket, std::array{asio::buffer(head), asio::buffer(std::as_const(body))},
                                 whole_write);

      reply.clear();
      http::response_parser<http::string_body> parser(std::piecewise_construct, std::tuple(std::move(reply)));
      parser.body_limit(boost::none);
      while (!parser.is_done()) {
        parser.eager(has_token);  // An eager parser returns only at the end of the reply.
        const auto [failure, bytes] = co_await http::async_read_some(socket, input, parser, asio::as_tuple);
        if (failure)
          throw std::runtime_error("a connection ended before its reply was whole: " + failure.message());
        if (has_token || !parser.get().body().contains(token_text)) continue;
        has_token = true;
        ++begun_;
        open_connections();
      }
      record(parser.get(), Clock::now() - sent);
      reply = std::move(parser.get().body());
      if (!parser.keep_alive()) socket.close();
    }
    ++ended_;
  }

  void record(const http::response<http::string_body>& reply,
              std::chrono::duration<double, std::milli> took) {
    calls_ms_.push_back(took.count());
    const std::string_view body = reply.body();
    const size_t tokens = count_tokens(body);
    if (reply.result() != http::status::ok || tokens == 0)
      throw std::runtime_error((std::ostringstream() << reply.base() << body.substr(0, 1000)).str());
    const std::string_view end = body.substr(body.size() - std::min<size_t>(body.size(), 2000));
    tokens_ += tokens;
    prompt_tokens_ += number_after(end, R"("prompt_tokens")");
    cached_tokens_ += number_after(end, R"("cached_tokens")");
  }

  uint16_t port_;
  std::vector<std::vector<std::string>> paragraphs_;
  asio::io_context loop_{BOOST_ASIO_CONCURRENCY_HINT_UNSAFE};
  /// The numbers of connections that have sent a call, had a token, and had their last reply.
  size_t started_ = 0;
  size_t begun_ = 0;
  size_t ended_ = 0;
  Clock::time_point start_;
  std::vector<double> calls_ms_;
  size_t tokens_ = 0;
  size_t prompt_tokens_ = 0;
  size_t cached_tokens_ = 0;
};

}  // namespace

void run_script(uint16_t port, const std::filesystem::path& script) {
  ScriptLoad load(port, script);
  while (load.ended() < load.connections()) {
    if (load.is_overdue())
      throw std::runtime_error(fmt::format("the script did not end in {} s", load_timeout.count()));
    load.step();
  }
  std::cout << load.figures() << '\n';
}

void hold_streams(uint16_t port, const std::filesystem::path& script) {
  ScriptLoad load(port, script);
  try {
    while (load.begun() < load.connections() && !load.is_overdue()) load.step();
  } catch (const std::runtime_error& failure) {
    std::cerr << failure.what() << '\n';
  }
  std::cout << load.begun() - load.ended() << '\n' << std::flush;
  for (pollfd input{.fd = STDIN_FILENO, .events = POLLIN}; poll(&input, 1, 1) == 0;) load.step();
}

}  // namespace reprise::traffic
