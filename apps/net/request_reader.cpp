#include "apps/net/request_reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "schema/limits.hpp"

namespace reprise {
namespace {

Error protocol_error(boost::system::error_code failure) {
  using Fault = boost::beast::http::error;
  if (failure == Fault::body_limit) {
    return {Remedy::fix_request,
            fmt::format("the request's body is over the limit of {} MiB", limits::http_body_bytes >> 20),
            "request_too_large"};
  }
  if (failure == Fault::header_limit) {
    return {
        Remedy::fix_request,
        fmt::format("the request's headers are over the limit of {} KiB", limits::http_header_bytes >> 10),
        "headers_too_large"};
  }
  const bool is_not_http1 =
      failure == Fault::bad_method || failure == Fault::bad_version || failure == Fault::bad_line_ending;
  return Error::invalid(
      fmt::format("not a valid HTTP request: {}{}", failure.message(),
                  is_not_http1 ? "; send plain HTTP/1.1, with lines that end in CRLF" : ""));
}

std::string percent_decode(std::string_view text) {
  std::string decoded;
  while (!text.empty()) {
    unsigned char byte = 0;
    const bool escaped = text.size() >= 3 && text.front() == '%' &&
                         std::from_chars(&text[1], &text[1] + 2, byte, 16).ptr == &text[1] + 2;
    decoded += escaped ? static_cast<char>(byte) : text.front();
    text.remove_prefix(escaped ? 3 : 1);
  }
  return decoded;
}

std::string path_in(std::string_view target) {
  if (constexpr std::string_view scheme = "http://"; target.starts_with(scheme))  // As a proxy sends it.
    target.remove_prefix(std::min(target.find('/', scheme.size()), target.size()));
  return percent_decode(target.substr(0, target.find('?')));
}

}  // namespace

RequestReader::RequestReader(std::string peer) : request_{.peer = std::move(peer)} {
  header_limit(limits::http_header_bytes);
  body_limit(limits::http_body_bytes);
}

void RequestReader::read(std::string_view& input) {
  // Some clients end a body with a line break that its length does not count.
  if (!has_begun()) input.remove_prefix(std::min(input.find_first_not_of("\r\n"), input.size()));
  const bool had_head = has_head();
  while (!input.empty() && !is_complete() && has_head() == had_head) {
    Failure failure;
    input.remove_prefix(put(boost::asio::const_buffer(input.data(), input.size()), failure));
    if (failure == boost::beast::http::error::need_more) return;
    if (failure) throw protocol_error(failure);
  }
}

void RequestReader::on_request_impl(boost::beast::http::verb, Text method, Text target, int version,
                                    Failure&) {
  request_.method = method;
  request_.path = path_in(target);
  takes_chunks_ = version >= 11;
}

size_t RequestReader::on_body_impl(Text bytes, Failure&) {
  // Memory grows with the bytes received, and not with the declared length.
  constexpr size_t growth = 4;
  std::string& body = request_.body;
  const size_t needed_bytes = body.size() + bytes.size();
  if (needed_bytes > body.capacity()) body.reserve(std::min(declared_bytes_, growth * needed_bytes));
  body.append(bytes.data(), bytes.size());
  return bytes.size();
}

}  // namespace reprise
