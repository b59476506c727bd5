#include "apps/net/http.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "actors/text/reply_text.hpp"
#include "schema/util/json_writer.hpp"
#include "schema/util/strings.hpp"

namespace reprise {
namespace {

unsigned status_of(const Error& error, Vendor vendor) {
  if (vendor == Vendor::anthropic && error.code() == "overloaded") return 529;
  static const std::map<std::string, unsigned> by_code{
      {"invalid_api_key", 401},   {"forbidden", 403},         {"unknown_tenant", 403},
      {"not_found", 404},         {"model_not_found", 404},   {"method_not_allowed", 405},
      {"request_timeout", 408},   {"request_too_large", 413}, {"unsupported_encoding", 415},
      {"headers_too_large", 431}, {"upstream_error", 502},    {"schema_violation", 502}};
  constexpr std::array by_remedy{400U, 429U, 503U, 500U};
  const auto found = by_code.find(error.code());
  return found == by_code.end() ? by_remedy.at(std::to_underlying(error.remedy())) : found->second;
}

void write_openai_error(JsonWriter& json, const Error& error) {
  constexpr std::array types{"invalid_request_error", "rate_limit_error", "server_error", "server_error"};
  const auto text_or_null = [&](const char* name, const std::string& text) {
    text.empty() ? json.field(name, nullptr) : json.field(name, repair_utf8(text));
  };
  json.key("error").object([&] {
    json.field("message", repair_utf8(error.what()));
    json.field("type", types.at(std::to_underlying(error.remedy())));
    text_or_null("param", error.param());
    text_or_null("code", error.code());
  });
}

void write_anthropic_error(JsonWriter& json, const Error& error, unsigned status) {
  static const std::map<unsigned, std::string_view> types{{401, "authentication_error"},
                                                          {403, "permission_error"},
                                                          {404, "not_found_error"},
                                                          {413, "request_too_large"},
                                                          {429, "rate_limit_error"},
                                                          {500, "api_error"},
                                                          {502, "api_error"},
                                                          {503, "api_error"},
                                                          {529, "overloaded_error"}};
  json.field("type", "error");
  json.key("error").object([&] {
    json.field("type", types.contains(status) ? types.at(status) : "invalid_request_error");
    json.field("message", repair_utf8(error.what()));
  });
}

}  // namespace

void HttpRequest::add_header(std::string_view name, std::string_view value) {
  // Joining means that a header which both a proxy and its client set never passes for either value alone.
  const auto [header, is_new] = headers.try_emplace(lower_case(name), value);
  if (!is_new) header->second.append(", ").append(value);
}

std::string_view HttpRequest::header(std::string_view name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? std::string_view() : found->second;
}

std::string HttpRequest::folded_header(std::string_view name) const {
  return lower_case(header(name));
}

std::string_view HttpRequest::bearer_token() const {
  constexpr std::string_view scheme = "bearer ";
  const std::string_view given = header("authorization");
  if (lower_case(given.substr(0, scheme.size())) != scheme) return {};
  return given.substr(std::min(given.find_first_not_of(' ', scheme.size()), given.size()));
}

Vendor HttpRequest::vendor() const {
  if (path.starts_with("/v1/messages")) return Vendor::anthropic;
  const bool is_openai_route = path.ends_with("/completions") || path.starts_with("/v1/responses");
  return !is_openai_route && headers.contains("anthropic-version") ? Vendor::anthropic : Vendor::openai;
}

void require_method(const HttpRequest& request, std::string_view method) {
  if (request.method == method || (method == "GET" && request.method == "HEAD")) return;
  throw Error(Remedy::fix_request,
              fmt::format("{} takes {}, not {}", in_quotes(request.path), method, in_quotes(request.method)),
              "method_not_allowed");
}

JsonDocument parse_body(const HttpRequest& request) {
  for (const char* name : {"Content-Encoding", "Transfer-Encoding"}) {
    const std::string encoding = request.folded_header(lower_case(name));
    if (encoding.empty() || encoding == "identity" || encoding == "chunked") continue;
    throw Error(Remedy::fix_request,
                fmt::format("the {} {} is not supported; send plain JSON", name, in_quotes(encoding)),
                "unsupported_encoding");
  }
  return JsonDocument(request.body, "request body");
}

HttpResponse error_response(const Error& error, Vendor vendor) {
  const unsigned status = status_of(error, vendor);
  JsonWriter json;
  json.object([&] {
    vendor == Vendor::openai ? write_openai_error(json, error) : write_anthropic_error(json, error, status);
  });
  HttpResponse response{.status = status, .body = json.take()};
  if (response.status == 401) response.headers.emplace_back("WWW-Authenticate", "Bearer");
  if (const std::chrono::milliseconds delay = error.retry_after(); delay.count() > 0) {
    response.headers.emplace_back("Retry-After",
                                  std::to_string(std::chrono::ceil<std::chrono::seconds>(delay).count()));
    response.headers.emplace_back("retry-after-ms", std::to_string(delay.count()));
  } else if (error.remedy() == Remedy::back_off ||
             (error.remedy() == Remedy::retry_elsewhere && error.kind() != ErrorKind::schema_violation)) {
    response.headers.emplace_back("Retry-After", "1");
  }
  return response;
}

}  // namespace reprise
