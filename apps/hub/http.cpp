#include "apps/hub/http.hpp"

#include <curl/curl.h>
#include <fmt/format.h>

#include <array>
#include <exception>

#include "apps/hub/retry.hpp"

namespace reprise::hub {
namespace {

/// The scheme, host and port. Errors show only these, since the rest of a redirect's address holds a
/// signature.
std::string_view origin_of(std::string_view url) {
  return url.substr(0, url.find_first_of("/?#", url.find("://") + 3));
}

Error transport_failure(CURLcode code, std::string_view url, std::string_view detail) {
  const std::string message = fmt::format("the request to {} failed: {}", origin_of(url),
                                          detail.empty() ? curl_easy_strerror(code) : detail);
  switch (code) {
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
      return Error::invalid(message + " (SSL_CERT_FILE names the authorities to trust)");
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_URL_MALFORMAT:
      return Error::invalid(message);
    default:
      return passing_failure(message);
  }
}

int is_stopped(void* stop, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
  return static_cast<const std::stop_token*>(stop)->stop_requested() ? 1 : 0;
}

}  // namespace

/// Passes a body on, and carries an exception around libcurl's C frames.
struct Http::Transfer {
  static size_t receive(char* bytes, size_t /*one*/, size_t size, void* self) {
    auto& transfer = *static_cast<Transfer*>(self);
    try {
      transfer.pass_on({bytes, size});
      return size;
    } catch (...) {
      transfer.failure = std::current_exception();
      return CURL_WRITEFUNC_ERROR;
    }
  }

  void pass_on(std::string_view bytes) {
    const long status = http.status();
    if (status != 200 && status != 206) return;
    if (status == 206 && received == 0) check_range();
    sink((status == 206 ? asked_from : 0) + received, bytes);
    received += bytes.size();
  }

  void check_range() const {
    const std::string range = http.header("Content-Range").value_or("");
    if (!range.starts_with(fmt::format("bytes {}-", asked_from))) {
      throw passing_failure(
          fmt::format("asked for the bytes from {}, and got {}", asked_from, in_quotes(range)));
    }
  }

  const Http& http;
  BodySink sink;
  uint64_t asked_from = 0;
  uint64_t received = 0;
  std::exception_ptr failure;
};

Http::Http(const HubSettings& settings, std::stop_token stop)
    : settings_(settings), stop_(std::move(stop)), curl_(curl_easy_init(), curl_easy_cleanup) {
  ensure(curl_ != nullptr, "libcurl starts");
}

void Http::head(const std::string& url, std::chrono::seconds timeout) {
  prepare(url);
  curl_easy_setopt(curl_.get(), CURLOPT_NOBODY, 1L);
  curl_easy_setopt(curl_.get(), CURLOPT_TIMEOUT, static_cast<long>(timeout.count()));
  Transfer transfer{.http = *this};
  perform(url, transfer);
}

void Http::get(const std::string& url, uint64_t offset, const BodySink& sink) {
  prepare(url);
  const long patience_s = settings_.stall_timeout.count();
  curl_easy_setopt(curl_.get(), CURLOPT_CONNECTTIMEOUT, patience_s);
  curl_easy_setopt(curl_.get(), CURLOPT_LOW_SPEED_TIME, patience_s);
  curl_easy_setopt(curl_.get(), CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl_.get(), CURLOPT_BUFFERSIZE, 1L << 19);
  if (offset > 0) curl_easy_setopt(curl_.get(), CURLOPT_RANGE, fmt::format("{}-", offset).c_str());
  Transfer transfer{.http = *this, .sink = sink, .asked_from = offset};
  perform(url, transfer);
}

long Http::status() const {
  long status = 0;
  curl_easy_getinfo(curl_.get(), CURLINFO_RESPONSE_CODE, &status);
  return status;
}

std::optional<std::string> Http::header(const char* name) const {
  curl_header* found = nullptr;
  if (curl_easy_header(curl_.get(), name, 0, CURLH_HEADER, -1, &found) != CURLHE_OK) return std::nullopt;
  return found->value;
}

std::optional<std::string> Http::redirect() const {
  const char* url = nullptr;
  curl_easy_getinfo(curl_.get(), CURLINFO_REDIRECT_URL, &url);
  return url == nullptr ? std::nullopt : std::optional<std::string>(url);
}

void Http::prepare(const std::string& url) {
  CURL* curl = curl_.get();
  curl_easy_reset(curl);
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "reprise");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  // Do not wait for a name lookup that has timed out.
  curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, is_stopped);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &stop_);
  if (!settings_.ca_file.empty()) curl_easy_setopt(curl, CURLOPT_CAINFO, settings_.ca_file.c_str());
  if (!settings_.ca_folder.empty()) curl_easy_setopt(curl, CURLOPT_CAPATH, settings_.ca_folder.c_str());
  if (!settings_.token.empty() && origin_of(url) == origin_of(settings_.endpoint)) {
    curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, settings_.token.c_str());
  }
}

void Http::perform(const std::string& url, Transfer& transfer) {
  throw_if_stopped(stop_);
  std::array<char, CURL_ERROR_SIZE> detail{};
  curl_easy_setopt(curl_.get(), CURLOPT_ERRORBUFFER, detail.data());
  curl_easy_setopt(curl_.get(), CURLOPT_WRITEFUNCTION, Transfer::receive);
  curl_easy_setopt(curl_.get(), CURLOPT_WRITEDATA, &transfer);
  const CURLcode code = curl_easy_perform(curl_.get());
  curl_easy_setopt(curl_.get(), CURLOPT_ERRORBUFFER, nullptr);

  if (transfer.failure) std::rethrow_exception(transfer.failure);
  throw_if_stopped(stop_);
  if (code != CURLE_OK) throw transport_failure(code, url, detail.data());
}

}  // namespace reprise::hub
