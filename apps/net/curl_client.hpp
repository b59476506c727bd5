#pragma once

#include <chrono>
#include <exception>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

namespace reprise {

class CurlResponse;

/// One HTTP or HTTPS request. A timeout, size or path that is left unset takes libcurl's default.
struct CurlRequest {
  std::string url;
  bool is_head = false;
  /// If not empty, the request is a POST of this body.
  std::string json;
  /// Each is `Name: value`.
  std::vector<std::string> headers;
  std::string bearer_token;
  /// Whether `http_proxy` and the like apply.
  bool uses_proxy = true;
  /// Whether `.` and `..` in the path are sent as they are.
  bool keeps_dot_segments = false;
  std::filesystem::path ca_file;
  std::filesystem::path ca_folder;
  std::chrono::seconds timeout{};
  std::chrono::seconds connect_timeout{};
  /// How long the server may send nothing.
  std::chrono::seconds stall_timeout{};
  size_t read_buffer_bytes = 0;
  /// Streams the body of a 200 or 206 response, and may throw to abort. Any other body is kept in the
  /// response.
  std::function<void(const CurlResponse&, std::string_view bytes)> on_body;
};

/// Why a request got no complete response.
struct CurlFailure {
  enum class Kind { bad_url, untrusted_certificate, unreachable, connection_broken };

  Kind kind = Kind::connection_broken;
  /// The same text for every failure with this cause.
  std::string summary;
  /// With particulars such as the host and the time.
  std::string detail;
};

/// The outcome of a `CurlRequest`. No status counts as a failure.
class CurlResponse {
 public:
  long status() const;
  std::optional<std::string> header(const char* name) const;
  /// The absolute URL that the response redirects to.
  std::optional<std::string> redirect() const;
  std::chrono::seconds retry_after() const;
  /// Throws what `on_body` threw, or an `Error` if the kept body grew too long.
  void rethrow_body_error() const;

  std::string body;
  std::optional<CurlFailure> failure;

 private:
  friend class CurlClient;

  std::shared_ptr<void> handle_;
  std::exception_ptr body_error_;
};

/// An HTTP client over libcurl, for model downloads and the command line. It runs any number of requests on
/// the calling thread, reuses connections and follows no redirects. Upstreams are called through
/// `HttpClients`.
class CurlClient {
 public:
  explicit CurlClient(std::stop_token stop = {});
  ~CurlClient();

  /// Queues a request. Throws an `Error` if its token cannot go in a header.
  void start(CurlRequest request, std::function<void(CurlResponse)> on_end);
  /// Waits up to `timeout`, or a second, for input or a stop request, and runs the callbacks.
  void poll(std::chrono::milliseconds timeout);
  /// Runs one request to its end, and rethrows its body's error. A stop cancels every request and returns
  /// nothing.
  std::optional<CurlResponse> perform(CurlRequest request);
  /// Drops the open requests without calling their `on_end`.
  void cancel_all();
  bool is_stopped() const { return stop_.stop_requested(); }

 private:
  struct Transfer;

  std::stop_token stop_;
  std::shared_ptr<void> multi_;
  /// By libcurl's handle.
  std::map<void*, std::unique_ptr<Transfer>> transfers_;
};

/// A URL as libcurl reads it, which takes one without a scheme too.
struct ParsedUrl {
  static std::optional<ParsedUrl> parse(const std::string& url);

  /// An IPv6 address has no brackets.
  std::string host;
  int port = 0;
  std::string without_credentials;
};

std::string percent_encode(std::string_view text);

}  // namespace reprise
