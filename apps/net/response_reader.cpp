#include "apps/net/response_reader.hpp"

#include <charconv>
#include <utility>

#include "schema/limits.hpp"

namespace reprise {

ResponseReader::Parser::Parser() {
  eager(true);
  header_limit(limits::http_header_bytes);
  body_limit(boost::none);  // Nothing is kept here: whoever gathers a body bounds it.
}

void ResponseReader::Parser::on_field_impl(Field name, Text, Text value, Failure&) {
  if (name == Field::content_type) {
    constexpr std::string_view event_stream = "text/event-stream";
    is_event_stream = boost::beast::iequals(value.substr(0, event_stream.size()), event_stream);
  } else if (name == Field::retry_after) {
    std::from_chars(value.begin(), value.end(), retry_after_s);  // A date leaves it at zero.
  }
}

size_t ResponseReader::Parser::on_body_impl(Text bytes, Failure&) {
  if (body->empty()) body->reserve(input_bytes);
  body->append(bytes.data(), bytes.size());
  return bytes.size();
}

std::optional<std::string> ResponseReader::read(std::string_view& input) {
  while (!input.empty() && !is_complete()) {
    parser_->body = &body_;
    parser_->input_bytes = input.size();
    boost::system::error_code failure;
    input.remove_prefix(parser_->put(boost::asio::const_buffer(input.data(), input.size()), failure));
    if (failure == boost::beast::http::error::need_more) break;
    if (failure) return failure.message();
    if (is_complete() && parser_->status / 100 == 1) parser_.emplace();
  }
  return std::nullopt;
}

void ResponseReader::read_end() {
  boost::system::error_code ignored;
  if (has_head() && parser_->need_eof() && !is_complete()) parser_->put_eof(ignored);
}

HttpProgress ResponseReader::take_update() {
  if (!has_head()) return {};
  is_head_delivered_ = true;
  return {.status = parser_->status,
          .is_event_stream = parser_->is_event_stream,
          .retry_after = std::chrono::seconds(parser_->retry_after_s),
          .body = std::exchange(body_, {}),
          .is_last = is_complete()};
}

}  // namespace reprise
