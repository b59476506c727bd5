#include "tools/bench/rivals/traffic/script_load.hpp"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <format>
#include <fstream>
#include <iostream>
#include <optional>
#include <stdexcept>
#include <vector>

#include "tools/bench/rivals/traffic/raw_http.hpp"

namespace reprise::traffic {
namespace {

constexpr std::chrono::seconds load_timeout{90};
/// Well under every router's queue limit.
constexpr size_t max_opening = 256;

struct ScriptedConnection {
  std::deque<std::string> chats;
  std::optional<BufferedSocket> link;
  std::string body;
  HttpMessage reply;
  Clock::time_point sent;
  bool has_token = false;
};

size_t count_tokens(std::string_view body) {
  size_t count = 0;
  for (size_t found = 0; (found = body.find(token_text, found)) != std::string_view::npos; ++found) {
    ++count;
  }
  return count;
}

class ScriptLoad {
 public:
  ScriptLoad(uint16_t port, const std::filesystem::path& script) : port_(port), connections_(1) {
    std::ifstream lines(script);
    for (std::string line; std::getline(lines, line);) {
      if (line.empty()) {
        connections_.emplace_back();
      } else {
        connections_.back().chats.push_back(line);
      }
    }
    if (std::ranges::any_of(connections_,
                            [](const ScriptedConnection& connection) { return connection.chats.empty(); })) {
      throw std::runtime_error(std::format("{} is missing or has an empty connection", script.string()));
    }
    start_ = Clock::now();
  }

  size_t connections() const { return connections_.size(); }
  size_t begun() const { return begun_; }
  size_t ended() const { return ended_; }
  bool is_overdue() const { return Clock::now() > start_ + load_timeout; }

  void step() {
    for (; started_ < connections_.size() && started_ - begun_ < max_opening; ++started_) {
      send_next(started_);
    }
    for (const epoll_event& event : poller_.wait(Clock::now() + std::chrono::milliseconds(100))) {
      receive(event.data.u64);
    }
  }

  std::string figures() {
    const std::chrono::duration<double> wall = Clock::now() - start_;
    std::ranges::sort(call_times_);
    const auto percentile_ms = [&](size_t percent) {
      return call_times_[call_times_.size() * percent / 100].count();
    };
    return std::format(R"({{"calls":{},"tokens":{},"prompt_tokens":{},"cached_tokens":{},"wall_s":{},)"
                       R"("p50_ms":{},"p99_ms":{}}})",
                       call_times_.size(), tokens_, prompt_tokens_, cached_tokens_, wall.count(),
                       percentile_ms(50), percentile_ms(99));
  }

 private:
  void send_next(size_t number) {
    ScriptedConnection& connection = connections_[number];
    if (!connection.link) {
      const int socket = connect_to(port_);
      connection.link.emplace(socket);
      poller_.add(socket, number);
    }
    const std::string_view chat = connection.chats.front();
    connection.body.resize(number_after(chat, ""));
    connection.body += chat.substr(chat.find(' ') + 1);
    connection.chats.pop_front();
    const std::string request =
        std::format(
            "POST /v1/chat/completions HTTP/1.1\r\nhost: 127.0.0.1:{}\r\ncontent-type: application/json\r\n"
            "content-length: {}\r\n\r\n",
            port_, connection.body.size()) +
        connection.body;
    connection.sent = Clock::now();
    connection.link->send(request);
  }

  void receive(size_t number) {
    ScriptedConnection& connection = connections_[number];
    const bool is_open = connection.link->exchange();
    const bool is_whole = connection.reply.consume(connection.link->input);
    if (!connection.has_token && connection.reply.body().contains(token_text)) {
      connection.has_token = true;
      ++begun_;
    }
    if (!is_whole) {
      if (!is_open) {
        throw std::runtime_error("the server closed a connection before its reply was whole");
      }
      return;
    }
    record(connection);
    if (!is_open || connection.chats.empty() || connection.reply.head().contains("\nconnection: close")) {
      connection.link.reset();
    }
    connection.reply.clear();
    if (connection.chats.empty()) {
      ++ended_;
    } else {
      send_next(number);
    }
  }

  void record(const ScriptedConnection& connection) {
    call_times_.emplace_back(Clock::now() - connection.sent);
    const std::string_view body = connection.reply.body();
    const size_t tokens = count_tokens(body);
    if (!connection.reply.head().starts_with("http/1.1 200") || tokens == 0) {
      throw std::runtime_error(std::format("{}\n{}", connection.reply.head(), body.substr(0, 1000)));
    }
    const std::string_view end = body.substr(body.size() - std::min<size_t>(body.size(), 2000));
    tokens_ += tokens;
    prompt_tokens_ += number_after(end, R"("prompt_tokens")");
    cached_tokens_ += number_after(end, R"("cached_tokens")");
  }

  uint16_t port_;
  Poller poller_;
  std::deque<ScriptedConnection> connections_;
  /// The numbers of connections that have sent a call, had a token, and had their last reply.
  size_t started_ = 0;
  size_t begun_ = 0;
  size_t ended_ = 0;
  Clock::time_point start_;
  std::vector<std::chrono::duration<double, std::milli>> call_times_;
  size_t tokens_ = 0;
  size_t prompt_tokens_ = 0;
  size_t cached_tokens_ = 0;
};

}  // namespace

void run_script(uint16_t port, const std::filesystem::path& script) {
  ScriptLoad load(port, script);
  while (load.ended() < load.connections()) {
    if (load.is_overdue()) {
      throw std::runtime_error(std::format("the script did not end in {} s", load_timeout.count()));
    }
    load.step();
  }
  std::cout << load.figures() << '\n';
}

void hold_streams(uint16_t port, const std::filesystem::path& script) {
  ScriptLoad load(port, script);
  try {
    while (load.begun() < load.connections() && !load.is_overdue()) {
      load.step();
    }
  } catch (const std::runtime_error& failure) {
    std::cerr << failure.what() << '\n';
  }
  std::cout << load.begun() - load.ended() << '\n' << std::flush;
  for (pollfd input{.fd = STDIN_FILENO, .events = POLLIN}; poll(&input, 1, 0) == 0;) {
    load.step();
  }
}

}  // namespace reprise::traffic
