#include "apps/net/channel.hpp"

#include <fmt/format.h>
#include <openssl/err.h>

#include <algorithm>
#include <cerrno>

#include "apps/net/tls_contexts.hpp"
#include "schema/error.hpp"

namespace reprise {
namespace {

Channel::Buffers buffers_after(Channel::Buffers data, size_t bytes) {
  for (std::string_view& part : data) {
    const size_t skipped = std::min(bytes, part.size());
    part.remove_prefix(skipped);
    bytes -= skipped;
  }
  return data;
}

Channel::Progress progress_of(size_t bytes, boost::system::error_code failure,
                              Channel::Socket::wait_type wait) {
  if (!failure || failure == boost::asio::error::would_block) return {.bytes = bytes, .wait_for = wait};
  return {.has_ended = true, .failure = failure == boost::asio::error::eof ? "" : failure.message()};
}

}  // namespace

void Channel::begin_tls(SSL_CTX& context, std::string host) {
  tls_.reset(SSL_new(&context));
  ensure(tls_ && SSL_set_fd(tls_.get(), socket_.native_handle()) == 1, "OpenSSL makes a connection");
  SSL_set_connect_state(tls_.get());
  X509_VERIFY_PARAM* const checks = SSL_get0_param(tls_.get());
  if (X509_VERIFY_PARAM_set1_ip_asc(checks, host.c_str()) == 1) return;  // SNI is for names only.
  if (host.size() > 1 && host.ends_with('.')) host.pop_back();
  ensure(!host.empty() && X509_VERIFY_PARAM_set1_host(checks, host.data(), host.size()) == 1,
         "the server's name will be checked");
  SSL_set_tlsext_host_name(tls_.get(), host.c_str());
}

Channel::Progress Channel::handshake() {
  ERR_clear_error();
  const int result = SSL_do_handshake(tls_.get());
  if (result == 1) return {};
  Progress progress = tls_outcome(result, 0);
  if (const long verification = SSL_get_verify_result(tls_.get());
      progress.has_ended && verification != X509_V_OK)
    progress.failure =
        fmt::format("its certificate is refused: {}", X509_verify_cert_error_string(verification));
  return progress;
}

bool Channel::is_secured() const {
  return tls_ && SSL_is_init_finished(tls_.get()) == 1;
}

Channel::Progress Channel::read(std::span<char> buffer) {
  if (tls_) return read_tls(buffer);
  boost::system::error_code failure;
  const size_t bytes = socket_.read_some(boost::asio::buffer(buffer.data(), buffer.size()), failure);
  return progress_of(bytes, failure, Socket::wait_read);
}

Channel::Progress Channel::write(const Buffers& data, size_t written) {
  if (tls_) return write_tls(data, written);
  std::array<boost::asio::const_buffer, std::tuple_size_v<Buffers>> buffers;
  std::ranges::transform(buffers_after(data, written), buffers.begin(),
                         [](std::string_view part) { return boost::asio::buffer(part); });
  boost::system::error_code failure;
  const size_t bytes = socket_.write_some(buffers, failure);
  return progress_of(bytes, failure, Socket::wait_write);
}

void Channel::close() {
  boost::system::error_code ignored;
  std::ignore = socket_.close(ignored);
  tls_.reset();
  has_buffered_input_ = false;
}

Channel::Progress Channel::read_tls(std::span<char> buffer) {
  has_buffered_input_ = false;
  ERR_clear_error();
  for (size_t total = 0; total < buffer.size();) {
    size_t bytes = 0;
    const int result = SSL_read_ex(tls_.get(), &buffer[total], buffer.size() - total, &bytes);
    if (result != 1) return tls_outcome(result, total);
    total += bytes;
    if (SSL_has_pending(tls_.get()) == 0) return {.bytes = total};
  }
  has_buffered_input_ = true;
  return {.bytes = buffer.size()};
}

Channel::Progress Channel::write_tls(const Buffers& data, size_t written) {
  // A TLS record is filled from several buffers. OpenSSL requires that a blocked write is retried with the
  // same bytes.
  std::array<char, SSL3_RT_MAX_PLAIN_LENGTH> record;
  ERR_clear_error();
  for (size_t total = 0;;) {
    size_t bytes = 0;
    for (const std::string_view part : buffers_after(data, written + total))
      bytes += part.copy(record.data() + bytes, record.size() - bytes);
    if (bytes == 0) return {.bytes = total};
    const int result = SSL_write_ex(tls_.get(), record.data(), bytes, &bytes);
    if (result != 1) return tls_outcome(result, total);
    total += bytes;
  }
}

Channel::Progress Channel::tls_outcome(int result, size_t bytes) const {
  const int number = errno;
  switch (SSL_get_error(tls_.get(), result)) {
    case SSL_ERROR_WANT_READ:
      return {.bytes = bytes, .wait_for = Socket::wait_read};
    case SSL_ERROR_WANT_WRITE:
      return {.bytes = bytes, .wait_for = Socket::wait_write};
    case SSL_ERROR_ZERO_RETURN:
      return {.bytes = bytes, .has_ended = true};
    case SSL_ERROR_SYSCALL:
      return {.bytes = bytes, .has_ended = true, .failure = describe_errno(number)};
    default:
      return {.bytes = bytes, .has_ended = true, .failure = "TLS failed: " + take_tls_failure()};
  }
}

}  // namespace reprise
