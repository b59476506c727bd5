#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "schema/error.hpp"
#include "schema/util/json.hpp"

namespace reprise {

/// The API whose format a client expects for errors and for the list of models.
enum class Vendor { openai, anthropic };

struct HttpRequest {
  std::string method;
  /// Percent-decoded, and without the query.
  std::string path;
  /// Names are in lower case. The values of a repeated header are joined by commas.
  std::map<std::string, std::string, std::less<>> headers;
  std::string body;
  /// Counts the body against the server's limit for as long as the request lives.
  std::shared_ptr<void> body_reservation;
  /// The numeric address of the socket's other end.
  std::string peer;
  /// Headers that the precheck wants on every response to this request.
  std::vector<std::pair<std::string, std::string>> response_headers;
  bool has_body = false;

  void add_header(std::string_view name, std::string_view value);
  /// Empty if it was not sent.
  std::string_view header(std::string_view name) const;
  /// The same in lower case, for a value whose case means nothing.
  std::string folded_header(std::string_view name) const;
  /// Empty unless the scheme of `Authorization` is Bearer.
  std::string_view bearer_token() const;
  Vendor vendor() const;
};

struct HttpResponse {
  unsigned status = 200;
  std::string content_type = "application/json";
  std::string body;
  std::vector<std::pair<std::string, std::string>> headers;
  /// Counts the body against a budget until it has been written.
  std::shared_ptr<void> body_reservation;
};

/// Sends the response to one request, from any thread. Callbacks come on the server's thread. If it is
/// destroyed before the response is complete, the connection is closed.
class Responder {
 public:
  virtual ~Responder() = default;

  virtual void respond(HttpResponse response) = 0;

  /// Instead of `respond`: sends the head, after which the body goes in pieces.
  virtual void begin(HttpResponse head) = 0;
  /// `written` is called when the client's socket has taken the piece.
  virtual void write(std::string piece, std::function<void()> written) = 0;
  virtual void end() = 0;

  /// `action` is called if the client disconnects before the response is complete, or has done so already.
  virtual void on_hang_up(std::function<void()> action) = 0;
};

using HttpHandler = std::function<void(HttpRequest, std::unique_ptr<Responder>)>;
/// Sees each request before its body arrives, and gives the id of the tenant that the body counts against.
/// If it throws an `Error`, that is the response, and the body is not read.
using HttpPrecheck = std::function<uint64_t(HttpRequest& head)>;

/// Throws an `Error` unless the request has this method. GET includes HEAD.
void require_method(const HttpRequest& request, std::string_view method);

/// Throws an `Error` unless the body is JSON, in UTF-8 and not compressed.
JsonDocument parse_body(const HttpRequest& request);

/// The one place where an `Error` becomes a status.
HttpResponse error_response(const Error& error, Vendor vendor = Vendor::openai);

}  // namespace reprise
