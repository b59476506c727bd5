#pragma once

#include <boost/beast/http/basic_parser.hpp>

#include <optional>
#include <string>
#include <string_view>

#include "actors/upstream/http_client.hpp"

namespace reprise {

/// Parses the bytes of one response into `HttpProgress` updates. It drops the headers that those lack, and
/// skips 1xx responses.
class ResponseReader {
 public:
  ResponseReader() { parser_.emplace(); }

  /// Consumes what it can from the front of `input`; pass the rest again before the next bytes. Returns why
  /// the response is not HTTP, or nothing.
  std::optional<std::string> read(std::string_view& input);
  /// Call this when the server has closed the connection cleanly, which is how some bodies end.
  void read_end();

  bool has_update() const { return !body_.empty() || is_complete() || (has_head() && !is_head_delivered_); }
  HttpProgress take_update();

  bool is_complete() const { return parser_->is_done(); }
  /// Whether another call may follow on the connection.
  bool keeps_alive() const { return is_complete() && parser_->keep_alive(); }

 private:
  class Parser final : public boost::beast::http::basic_parser<false> {
   public:
    Parser();

    unsigned status = 0;
    bool is_event_stream = false;
    uint32_t retry_after_s = 0;
    /// Set for each call of `put`.
    std::string* body = nullptr;
    size_t input_bytes = 0;

   private:
    using Failure = boost::system::error_code;
    using Field = boost::beast::http::field;
    using Text = boost::beast::string_view;

    void on_response_impl(int code, Text, int, Failure&) override { status = static_cast<unsigned>(code); }
    void on_field_impl(Field name, Text, Text value, Failure&) override;
    size_t on_body_impl(Text bytes, Failure&) override;
    size_t on_chunk_body_impl(uint64_t, Text bytes, Failure& failure) override {
      return on_body_impl(bytes, failure);
    }

    void on_request_impl(boost::beast::http::verb, Text, Text, int, Failure&) override {}
    void on_trailer_field_impl(Field, Text, Text, Failure&) override {}
    void on_header_impl(Failure&) override {}
    void on_body_init_impl(const boost::optional<uint64_t>&, Failure&) override {}
    void on_chunk_header_impl(uint64_t, Text, Failure&) override {}
    void on_finish_impl(Failure&) override {}
  };

  bool has_head() const { return parser_->is_header_done(); }

  /// Never empty. A parser cannot be used twice.
  std::optional<Parser> parser_;
  std::string body_;
  bool is_head_delivered_ = false;
};

}  // namespace reprise
