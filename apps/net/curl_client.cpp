#include "apps/net/curl_client.hpp"

#include <curl/curl.h>

#include <algorithm>
#include <array>

#include "schema/error.hpp"
#include "schema/limits.hpp"

namespace reprise {
namespace {

using CurlString = std::unique_ptr<char, void (*)(void*)>;

CurlFailure::Kind failure_kind(CURL* curl, CURLcode code) {
  using enum CurlFailure::Kind;
  if (code == CURLE_UNSUPPORTED_PROTOCOL || code == CURLE_URL_MALFORMAT) return bad_url;
  if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE)
    return untrusted_certificate;
  if (code == CURLE_COULDNT_CONNECT || code == CURLE_COULDNT_RESOLVE_HOST) return unreachable;
  curl_off_t connected_us = 0;
  curl_easy_getinfo(curl, CURLINFO_PRETRANSFER_TIME_T, &connected_us);
  return connected_us == 0 ? unreachable : connection_broken;
}

void set_curl_options(CURL* curl, const CurlRequest& request) {
  curl_easy_setopt(curl, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "reprise");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L);  // Do not wait for a name lookup that has timed out.
  curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, request.keeps_dot_segments ? 1L : 0L);
  curl_easy_setopt(curl, CURLOPT_TIMEOUT, static_cast<long>(request.timeout.count()));
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, static_cast<long>(request.connect_timeout.count()));
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, static_cast<long>(request.stall_timeout.count()));
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  if (request.read_buffer_bytes > 0)
    curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, static_cast<long>(request.read_buffer_bytes));
  if (request.is_head) curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
  if (!request.json.empty()) curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request.json.c_str());
  if (!request.uses_proxy) curl_easy_setopt(curl, CURLOPT_PROXY, "");
  if (!request.ca_file.empty()) curl_easy_setopt(curl, CURLOPT_CAINFO, request.ca_file.c_str());
  if (!request.ca_folder.empty()) curl_easy_setopt(curl, CURLOPT_CAPATH, request.ca_folder.c_str());
}

}  // namespace

long CurlResponse::status() const {
  long status = 0;
  curl_easy_getinfo(handle_.get(), CURLINFO_RESPONSE_CODE, &status);
  return status;
}

std::optional<std::string> CurlResponse::header(const char* name) const {
  curl_header* found = nullptr;
  if (curl_easy_header(handle_.get(), name, 0, CURLH_HEADER, -1, &found) != CURLHE_OK) return std::nullopt;
  return found->value;
}

std::optional<std::string> CurlResponse::redirect() const {
  const char* url = nullptr;
  curl_easy_getinfo(handle_.get(), CURLINFO_REDIRECT_URL, &url);
  return url == nullptr ? std::nullopt : std::optional<std::string>(url);
}

std::chrono::seconds CurlResponse::retry_after() const {
  curl_off_t delay_s = 0;
  curl_easy_getinfo(handle_.get(), CURLINFO_RETRY_AFTER, &delay_s);
  return std::chrono::seconds(delay_s);
}

void CurlResponse::rethrow_body_error() const {
  if (body_error_) std::rethrow_exception(body_error_);
}

/// An open request, and the memory that libcurl points into while it runs.
struct CurlClient::Transfer {
  ~Transfer() {
    curl_multi_remove_handle(multi, response.handle_.get());
    curl_easy_setopt(response.handle_.get(), CURLOPT_ERRORBUFFER, nullptr);  // The handle outlives this.
    curl_slist_free_all(headers);
  }

  /// No exception may cross libcurl's C frames.
  static size_t on_bytes(char* bytes, size_t /*one*/, size_t size, void* self) {
    auto& transfer = *static_cast<Transfer*>(self);
    try {
      transfer.receive({bytes, size});
      return size;
    } catch (...) {
      transfer.response.body_error_ = std::current_exception();
      return CURL_WRITEFUNC_ERROR;
    }
  }

  void receive(std::string_view bytes) {
    const long status = response.status();
    if (request.on_body && (status == 200 || status == 206)) return request.on_body(response, bytes);
    response.body += bytes;
    if (response.body.size() > limits::http_body_bytes) throw Error::invalid("the response is too long");
  }

  void add_header(const std::string& line) { headers = curl_slist_append(headers, line.c_str()); }

  CURLM* multi = nullptr;
  CurlRequest request;
  std::function<void(CurlResponse)> on_end;
  CurlResponse response;
  curl_slist* headers = nullptr;
  std::array<char, CURL_ERROR_SIZE> detail{};
};

CurlClient::CurlClient(std::stop_token stop) : stop_(std::move(stop)) {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  multi_.reset(curl_multi_init(), curl_multi_cleanup);
  ensure(started == CURLE_OK && multi_ != nullptr, "libcurl starts");
}

CurlClient::~CurlClient() = default;

void CurlClient::start(CurlRequest request, std::function<void(CurlResponse)> on_end) {
  if (std::ranges::any_of(request.bearer_token, [](unsigned char byte) { return byte < ' ' || byte > '~'; }))
    throw Error::invalid("the API key has a line break, or another character that a header cannot hold");
  auto transfer = std::make_unique<Transfer>(multi_.get(), std::move(request), std::move(on_end));
  CURL* curl = curl_easy_init();
  ensure(curl != nullptr, "libcurl starts");
  transfer->response.handle_.reset(curl, curl_easy_cleanup);

  const CurlRequest& kept = transfer->request;
  for (const std::string& line : kept.headers) transfer->add_header(line);
  if (!kept.bearer_token.empty()) transfer->add_header("Authorization: Bearer " + kept.bearer_token);
  if (!kept.json.empty()) {
    transfer->add_header("Content-Type: application/json");
    transfer->add_header("Expect:");  // Or a long body would wait for 100 Continue.
  }
  set_curl_options(curl, kept);
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, transfer->headers);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, transfer->detail.data());
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, Transfer::on_bytes);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer.get());
  ensure(curl_multi_add_handle(multi_.get(), curl) == CURLM_OK, "libcurl takes a request");
  transfers_[curl] = std::move(transfer);
}

void CurlClient::poll(std::chrono::milliseconds timeout) {
  const std::stop_callback wake(stop_, [this] { curl_multi_wakeup(multi_.get()); });
  const auto wait_ms = static_cast<int>(std::clamp<int64_t>(timeout.count(), 0, 1000));
  int count = 0;
  if (curl_multi_poll(multi_.get(), nullptr, 0, wait_ms, nullptr) != CURLM_OK ||
      curl_multi_perform(multi_.get(), &count) != CURLM_OK)
    throw Error::unavailable("libcurl cannot wait for its connections; is there memory?");
  while (const CURLMsg* message = curl_multi_info_read(multi_.get(), &count)) {
    const auto transfer = std::move(transfers_.extract(message->easy_handle).mapped());
    if (const CURLcode code = message->data.result; code != CURLE_OK) {
      const char* summary = curl_easy_strerror(code);
      transfer->response.failure = {failure_kind(message->easy_handle, code), summary,
                                    transfer->detail.front() == '\0' ? summary : transfer->detail.data()};
    }
    transfer->on_end(transfer->response);
  }
}

std::optional<CurlResponse> CurlClient::perform(CurlRequest request) {
  const auto response = std::make_shared<std::optional<CurlResponse>>();
  start(std::move(request), [response](CurlResponse ended) { *response = std::move(ended); });
  while (!*response && !is_stopped()) poll(std::chrono::seconds(1));
  if (is_stopped()) {
    cancel_all();
    return std::nullopt;
  }
  response->value().rethrow_body_error();
  return std::move(*response);
}

void CurlClient::cancel_all() {
  transfers_.clear();
}

std::optional<ParsedUrl> ParsedUrl::parse(const std::string& url) {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> parts(curl_url(), curl_url_cleanup);
  if (curl_url_set(parts.get(), CURLUPART_URL, url.c_str(), CURLU_GUESS_SCHEME) != CURLUE_OK)
    return std::nullopt;
  for (const CURLUPart part : {CURLUPART_USER, CURLUPART_PASSWORD})
    curl_url_set(parts.get(), part, nullptr, 0);
  const auto get = [&](CURLUPart part, unsigned flags) {
    char* text = nullptr;
    return curl_url_get(parts.get(), part, &text, flags) == CURLUE_OK
               ? std::string(CurlString(text, curl_free).get())
               : "";
  };
  std::string host = get(CURLUPART_HOST, 0);
  std::erase_if(host, [](char letter) { return letter == '[' || letter == ']'; });
  if (host.empty()) return std::nullopt;
  return ParsedUrl{host, std::stoi(get(CURLUPART_PORT, CURLU_DEFAULT_PORT)), get(CURLUPART_URL, 0)};
}

std::string percent_encode(std::string_view text) {
  if (text.empty()) return {};
  const CurlString encoded(curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())), curl_free);
  if (!encoded) throw std::bad_alloc();
  return encoded.get();
}

}  // namespace reprise
