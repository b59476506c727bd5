#include "tools/bench/rivals/traffic/raw_http.hpp"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <system_error>

namespace reprise::traffic {
namespace {

int checked(int result, const char* call) {
  if (result < 0) {
    throw std::system_error(errno, std::generic_category(), call);
  }
  return result;
}

sockaddr_in loopback(uint16_t port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

void enable(int socket, int level, int option) {
  const int yes = 1;
  checked(setsockopt(socket, level, option, &yes, sizeof yes), "setsockopt");
}

}  // namespace

size_t number_after(std::string_view text, std::string_view key) {
  size_t number = 0;
  if (const size_t found = text.find(key); found != std::string_view::npos) {
    text.remove_prefix(std::min(text.find_first_not_of(": ", found + key.size()), text.size()));
    std::from_chars(text.data(), text.data() + text.size(), number);
  }
  return number;
}

bool HttpMessage::consume(std::string& input) {
  std::string_view rest = input;
  while (part_ != Part::done && consume_part(rest)) {
  }
  input.erase(0, input.size() - rest.size());
  return part_ == Part::done;
}

void HttpMessage::clear() {
  part_ = Part::head;
  head_.clear();
  body_.clear();
}

bool HttpMessage::consume_part(std::string_view& input) {
  if (part_ == Part::content || part_ == Part::chunk) {
    const size_t taken = std::min(remaining_, input.size());
    body_ += input.substr(0, taken);
    input.remove_prefix(taken);
    remaining_ -= taken;
    if (remaining_ == 0) {
      part_ = part_ == Part::content ? Part::done : Part::chunk_end;
    }
    return remaining_ == 0;
  }
  const std::string_view ending = part_ == Part::head ? "\r\n\r\n" : "\r\n";
  const size_t length = input.find(ending);
  if (length == std::string_view::npos) {
    return false;
  }
  const std::string_view line = input.substr(0, length);
  input.remove_prefix(length + ending.size());
  if (part_ == Part::head) {
    begin_body(line);
  } else if (part_ == Part::chunk_size) {
    std::from_chars(line.data(), line.data() + line.size(), remaining_, 16);
    part_ = remaining_ == 0 ? Part::trailer : Part::chunk;
  } else if (part_ == Part::chunk_end) {
    part_ = Part::chunk_size;
  } else if (line.empty()) {
    part_ = Part::done;
  }
  return true;
}

void HttpMessage::begin_body(std::string_view head) {
  head_ = head;
  std::ranges::transform(head_, head_.begin(), [](unsigned char letter) { return std::tolower(letter); });
  remaining_ = number_after(head_, "\ncontent-length");
  part_ = head_.contains("\ntransfer-encoding: chunked") ? Part::chunk_size : Part::content;
}

int listen_on(uint16_t port) {
  const int listener = checked(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0), "socket");
  const sockaddr_in address = loopback(port);
  enable(listener, SOL_SOCKET, SO_REUSEADDR);
  checked(bind(listener, reinterpret_cast<const sockaddr*>(&address), sizeof address), "bind");
  checked(listen(listener, SOMAXCONN), "listen");
  return listener;
}

int connect_to(uint16_t port) {
  const int link = checked(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0), "socket");
  const sockaddr_in address = loopback(port);
  if (connect(link, reinterpret_cast<const sockaddr*>(&address), sizeof address) < 0 &&
      errno != EINPROGRESS) {
    checked(-1, "connect");
  }
  return link;
}

BufferedSocket::BufferedSocket(int socket) : socket_(socket) {
  enable(socket, IPPROTO_TCP, TCP_NODELAY);
}

BufferedSocket::~BufferedSocket() {
  close(socket_);
}

bool BufferedSocket::exchange() {
  static std::array<char, 1 << 18> buffer;
  flush();
  while (true) {
    const ssize_t count = recv(socket_, buffer.data(), buffer.size(), 0);
    if (count <= 0) {
      return count < 0 && errno == EAGAIN;
    }
    input.append(buffer.data(), count);
  }
}

void BufferedSocket::send(std::string_view bytes) {
  output_ += bytes;
  flush();
}

void BufferedSocket::flush() {
  while (sent_ < output_.size()) {
    const ssize_t count = ::send(socket_, output_.data() + sent_, output_.size() - sent_, MSG_NOSIGNAL);
    if (count < 0) {
      return;  // The poller reports both room to write and a peer that has gone.
    }
    sent_ += count;
  }
  output_.clear();
  sent_ = 0;
}

Poller::Poller() : epoll_(checked(epoll_create1(0), "epoll_create1")) {}

Poller::~Poller() {
  close(epoll_);
}

void Poller::add(int socket, uint64_t number) const {
  epoll_event event{.events = EPOLLIN | EPOLLOUT | EPOLLET, .data = {.u64 = number}};
  checked(epoll_ctl(epoll_, EPOLL_CTL_ADD, socket, &event), "epoll_ctl");
}

std::span<const epoll_event> Poller::wait(Clock::time_point until) {
  const int64_t wanted_ms = std::chrono::ceil<std::chrono::milliseconds>(until - Clock::now()).count();
  const int count = epoll_wait(epoll_, events_.data(), static_cast<int>(events_.size()),
                               static_cast<int>(std::clamp<int64_t>(wanted_ms, 0, 1000)));
  return std::span(events_).first(std::max(count, 0));
}

}  // namespace reprise::traffic
