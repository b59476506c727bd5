#pragma once

#include <sys/epoll.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

/// Just enough HTTP/1.1 over loopback for the mock and the load, at less cost than any proxy between them.
namespace reprise::traffic {

using Clock = std::chrono::steady_clock;

/// The text of every mock token, so that the load can count tokens however a router regroups them.
inline constexpr std::string_view token_text = " wren";

/// The number after the first `key` and any colon or spaces, or zero.
size_t number_after(std::string_view text, std::string_view key);

/// An incremental parser of an HTTP request or response.
class HttpMessage {
 public:
  /// Takes bytes from the front of `input`, and says whether the message is whole.
  bool consume(std::string& input);
  void clear();

  /// In lower case.
  const std::string& head() const { return head_; }
  const std::string& body() const { return body_; }

 private:
  enum class Part { head, content, chunk_size, chunk, chunk_end, trailer, done };

  bool consume_part(std::string_view& input);
  void begin_body(std::string_view head);

  Part part_ = Part::head;
  size_t remaining_ = 0;
  std::string head_;
  std::string body_;
};

int listen_on(uint16_t port);
int connect_to(uint16_t port);

/// A socket that never blocks, with its buffers.
class BufferedSocket {
 public:
  explicit BufferedSocket(int socket);
  BufferedSocket(const BufferedSocket&) = delete;
  BufferedSocket& operator=(const BufferedSocket&) = delete;
  ~BufferedSocket();

  /// Reads and writes what it can. False once the peer has gone.
  bool exchange();
  void send(std::string_view bytes);

  std::string input;

 private:
  void flush();

  int socket_;
  std::string output_;
  size_t sent_ = 0;
};

/// An edge-triggered epoll set, which names each socket by the number that it was added with.
class Poller {
 public:
  Poller();
  Poller(const Poller&) = delete;
  Poller& operator=(const Poller&) = delete;
  ~Poller();

  void add(int socket, uint64_t number) const;
  std::span<const epoll_event> wait(Clock::time_point until);

 private:
  int epoll_;
  std::array<epoll_event, 256> events_{};
};

}  // namespace reprise::traffic
