#pragma once

#include <boost/beast/http/basic_parser.hpp>

#include <string>
#include <string_view>

#include "apps/net/http.hpp"

namespace reprise {

/// Turns the bytes of one request into an `HttpRequest`, within the limits on its head and its body.
class RequestReader final : private boost::beast::http::basic_parser<true> {
 public:
  explicit RequestReader(std::string peer);

  /// Consumes what it can from the front of `input`; pass the rest again before the next bytes. It stops at
  /// the end of the head, so that the body can be refused. Throws an `Error` if the input is not HTTP, or is
  /// over a limit.
  void read(std::string_view& input);

  /// Blank lines before a request do not count.
  bool has_begun() const { return got_some(); }
  bool has_head() const { return is_header_done(); }
  bool is_complete() const { return is_done(); }
  /// The request so far.
  HttpRequest& request() { return request_; }

  // These need the head.
  bool keeps_alive() const { return keep_alive(); }
  bool takes_chunks() const { return takes_chunks_; }

 private:
  using Failure = boost::system::error_code;
  using Field = boost::beast::http::field;
  using Text = boost::beast::string_view;

  void on_request_impl(boost::beast::http::verb, Text method, Text target, int version, Failure&) override;
  void on_field_impl(Field, Text name, Text value, Failure&) override { request_.add_header(name, value); }
  void on_body_init_impl(const boost::optional<uint64_t>& bytes, Failure&) override {
    declared_bytes_ = bytes.value_or(0);
  }
  size_t on_body_impl(Text bytes, Failure&) override;
  size_t on_chunk_body_impl(uint64_t, Text bytes, Failure& failure) override {
    return on_body_impl(bytes, failure);
  }
  void on_response_impl(int, Text, int, Failure&) override {}
  void on_trailer_field_impl(Field, Text, Text, Failure&) override {}
  void on_header_impl(Failure&) override {}
  void on_chunk_header_impl(uint64_t, Text, Failure&) override {}
  void on_finish_impl(Failure&) override {}

  HttpRequest request_;
  /// 0 for a body in chunks.
  size_t declared_bytes_ = 0;
  bool takes_chunks_ = false;
};

}  // namespace reprise
