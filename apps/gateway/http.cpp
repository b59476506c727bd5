#include "apps/gateway/http.hpp"

#include <array>

#include "actors/text/reply_text.hpp"
#include "schema/json_writer.hpp"

namespace reprise {
namespace {

unsigned status_of(const Error& error) {
  static const std::map<std::string, unsigned> by_code{
      {"invalid_api_key", 401},  {"forbidden", 403},         {"unknown_tenant", 403},
      {"not_found", 404},        {"model_not_found", 404},   {"method_not_allowed", 405},
      {"request_timeout", 408},  {"request_too_large", 413}, {"unsupported_encoding", 415},
      {"headers_too_large", 431}};
  constexpr std::array by_remedy{400U, 429U, 503U, 500U};
  const auto found = by_code.find(error.code());
  return found == by_code.end() ? by_remedy.at(std::to_underlying(error.remedy())) : found->second;
}

}  // namespace

std::string_view HttpRequest::header(std::string_view name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? std::string_view() : found->second;
}

HttpResponse error_response(const Error& error) {
  constexpr std::array types{"invalid_request_error", "rate_limit_error", "server_error", "server_error"};
  JsonWriter json;
  const auto text_or_null = [&](const char* name, const std::string& text) {
    text.empty() ? json.field(name, nullptr) : json.field(name, repair_utf8(text));
  };
  json.object([&] {
    json.key("error").object([&] {
      json.field("message", repair_utf8(error.what()));
      json.field("type", types.at(std::to_underlying(error.remedy())));
      text_or_null("param", error.param());
      text_or_null("code", error.code());
    });
  });
  HttpResponse response{.status = status_of(error), .body = json.take()};
  if (response.status == 401) response.headers.emplace_back("WWW-Authenticate", "Bearer");
  if (const std::chrono::milliseconds pause = error.retry_after(); pause.count() > 0) {
    response.headers.emplace_back("Retry-After",
                                  std::to_string(std::chrono::ceil<std::chrono::seconds>(pause).count()));
    response.headers.emplace_back("retry-after-ms", std::to_string(pause.count()));
  } else if (error.remedy() == Remedy::back_off || error.remedy() == Remedy::retry_elsewhere) {
    response.headers.emplace_back("Retry-After", "1");
  }
  return response;
}

}  // namespace reprise
