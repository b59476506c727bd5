#pragma once

#include <algorithm>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http.hpp>
#include <charconv>
#include <cstring>
#include <filesystem>
#include <span>
#include <string_view>

/// The mock engines and the load that overhead.py puts on the two sides of a router. `reprise bench` cannot
/// be that load: the two share one core and must still saturate the router, so they parse no JSON or events.
///
/// A script has one paragraph for each connection. Each line of it is a request: the number of bytes to keep
/// of the connection's last body, a space, and the rest of this body. A connection sends them in order.
namespace reprise::traffic {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using Clock = std::chrono::steady_clock;
using asio::ip::tcp;
// Naming the executor spares each operation the cost of a type-erased one.
using Executor = asio::io_context::executor_type;
using Socket = tcp::socket::rebind_executor<Executor>::other;
using Task = asio::awaitable<void, Executor>;

/// The text of every mock token, so that the load can count tokens however a router regroups them.
inline constexpr std::string_view token_text = " wren";
/// The most that Beast reads at once, if its buffer has the room.
inline constexpr size_t read_bytes = 65'536;

/// What follows the first `key` and any colon or spaces. JSON needs no parsing, since inside a string a key's
/// quotes would be escaped.
inline std::string_view after(std::string_view text, std::string_view key) {
  const auto* found = static_cast<const char*>(memmem(text.data(), text.size(), key.data(), key.size()));
  if (found == nullptr) return "";
  return text.substr(std::min(text.find_first_not_of(": ", found - text.data() + key.size()), text.size()));
}

/// The number that `after` begins with, or zero.
inline size_t number_after(std::string_view text, std::string_view key) {
  const std::string_view digits = after(text, key);
  size_t number = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), number);
  return number;
}

/// A completion condition for writes, which Asio would otherwise cut into pieces of 64 KiB.
inline size_t whole_write(const boost::system::error_code& failure, size_t /*written*/) {
  return failure ? 0 : SIZE_MAX;
}

/// A completion handler that lets a coroutine's exception leave the event loop.
inline void rethrow(const std::exception_ptr& failure) {
  if (failure) std::rethrow_exception(failure);
}

/// Serves a mock vLLM on each port, for ever. A reply has `max_tokens` tokens. The request's stop string,
/// which every router passes on, sets the rest: "mock conversation N prompt_tokens N pace_ms N". The cached
/// tokens that it reports are the whole blocks of that conversation's last prompt on that port.
void serve_mock(std::string_view model, std::span<const uint16_t> ports);

/// Runs a script to its end, and prints a line of JSON. A failed call is an error.
void run_script(uint16_t port, const std::filesystem::path& script);

/// Opens the streams, with few at a time awaiting a first token. Prints how many are open once all are, or
/// one has failed, or time is up. It then keeps them open until its standard input ends.
void hold_streams(uint16_t port, const std::filesystem::path& script);

}  // namespace reprise::traffic
