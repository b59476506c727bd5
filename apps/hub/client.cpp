#include "apps/hub/client.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "apps/hub/names.hpp"
#include "apps/hub/retry.hpp"
#include "schema/limits.hpp"
#include "schema/util/json.hpp"

namespace reprise::hub {
namespace {

/// A file's metadata, gathered along a chain of redirects. The first response to give a value wins.
struct FileHeaders {
  void gather(const CurlResponse& response) {
    if (!commit) commit = response.header("X-Repo-Commit");
    if (!etag) etag = response.header("X-Linked-Etag");
    if (!size) size = response.header("X-Linked-Size");
    if (response.status() != 200) return;
    if (!etag) etag = response.header("ETag");
    if (!size) size = response.header("Content-Length");
  }

  bool complete() const { return commit && etag && size; }

  RemoteFile checked(const std::string& name) const {
    const auto unusable = [&](std::string_view what, const std::optional<std::string>& value) {
      return Error::invalid(
          value ? fmt::format("the hub gave {} as the {} of {}", in_quotes(*value), what, name)
                : fmt::format("the hub gave no {} for {}; is HF_ENDPOINT right?", what, name));
    };
    RemoteFile file{.name = name, .commit = commit.value_or(""), .etag = etag.value_or("")};
    if (!is_commit(file.commit)) throw unusable("commit", commit);
    if (file.etag.starts_with("W/")) file.etag.erase(0, 2);
    std::erase(file.etag, '"');
    if (!is_plain_name(file.etag)) throw unusable("etag", etag);
    const std::string digits = size.value_or("");
    const auto [end, failure] = std::from_chars(digits.data(), digits.data() + digits.size(), file.bytes);
    if (failure != std::errc() || *end != '\0') throw unusable("size", size);
    return file;
  }

  std::optional<std::string> commit;
  std::optional<std::string> etag;
  std::optional<std::string> size;
};

/// The scheme, host and port. Errors show only these, since the rest of a redirect's URL holds a signature.
std::string_view origin_of(std::string_view url) {
  return url.substr(0, url.find_first_of("/?#", url.find("://") + 3));
}

std::string checked_token(const HubToken& token) {
  if (std::ranges::all_of(token.text, [](char letter) { return letter > ' ' && letter <= '~'; }))
    return token.text;
  throw Error::invalid(
      fmt::format("the token in {} is not one word of printable ASCII; give only the token, as UTF-8 text",
                  token.source));
}

void check_range(const CurlResponse& response, uint64_t offset) {
  const std::string range = response.header("Content-Range").value_or("");
  if (!range.starts_with(fmt::format("bytes {}-", offset)))
    throw transient_failure(fmt::format("asked for the bytes from {}, and got {}", offset, in_quotes(range)));
}

Listing read_listing(std::string_view text) {
  const JsonDocument document(text, "the hub's list of files");
  const Json commit = document.root().at("sha");
  if (!is_commit(commit.as_string())) throw commit.invalid("is not a commit");
  Listing listing{.commit = std::string(commit.as_string())};
  for (const Json& file : document.root().at("siblings").items()) {
    const std::string_view name = file.at("rfilename").as_string();
    if (is_plain_path(name)) listing.files.emplace_back(name);
  }
  return listing;
}

}  // namespace

Client::Client(const HubSettings& settings, std::string repository, std::stop_token stop)
    : settings_(settings), repository_(std::move(repository)), stop_(std::move(stop)) {
  if (!settings.endpoint.starts_with("https://") && !settings.endpoint.starts_with("http://")) {
    throw Error::invalid("HF_ENDPOINT must begin with https:// or http://, and is " +
                         in_quotes(settings.endpoint));
  }
}

std::optional<RemoteFile> Client::describe(const std::string& revision, const std::string& name,
                                           std::chrono::seconds timeout) {
  FileHeaders headers;
  const CurlResponse response = follow_redirects(
      {.url = url_of(revision, name), .is_head = true, .timeout = timeout}, [&](const CurlResponse& hop) {
        headers.gather(hop);
        return !headers.complete();
      });
  // A mirror may leave out the code.
  if (response.status() == 404 &&
      response.header("X-Error-Code").value_or("EntryNotFound") == "EntryNotFound") {
    return std::nullopt;
  }
  if (response.status() >= 400) throw error_for(response, revision, name);
  return headers.checked(name);
}

Listing Client::list(const std::string& revision, std::chrono::seconds timeout) {
  CurlRequest request{.url = fmt::format("{}/api/models/{}/revision/{}", base_url(), repository_,
                                         without_slashes(revision, "%2F")),
                      .timeout = timeout};
  std::string body;
  request.on_body = [&](const CurlResponse& /*head*/, std::string_view bytes) {
    body += bytes;
    if (body.size() > limits::hub_listing_bytes)
      throw Error::invalid(
          fmt::format("the hub's list of files is over {} bytes", limits::hub_listing_bytes));
  };
  const CurlResponse response =
      follow_redirects(std::move(request), [](const CurlResponse& /*hop*/) { return true; });
  if (response.status() != 200) throw error_for(response, revision, "the list of files");
  Listing listing = read_listing(body);
  if (is_commit(revision) && listing.commit != revision)
    throw Error::invalid(fmt::format("the hub listed commit {}, not {}", listing.commit, revision));
  return listing;
}

void Client::read(const RemoteFile& file, uint64_t offset, const BodySink& sink) {
  get(file, offset, offset == 0 ? "" : fmt::format("bytes={}-", offset), sink);
}

std::string Client::read_range(const RemoteFile& file, uint64_t offset, uint64_t count) {
  /// Ends a transfer that goes on past the range.
  struct PastRange : std::exception {};

  const uint64_t end = offset + count;
  std::string range;
  try {
    get(file, offset, fmt::format("bytes={}-{}", offset, end - 1),
        [&](uint64_t start, std::string_view bytes) {
          const uint64_t skipped = std::min<uint64_t>(offset - std::min(offset, start), bytes.size());
          range += bytes.substr(skipped, count - range.size());
          if (start + bytes.size() > end) throw PastRange();
        });
  } catch (const PastRange&) {
    return range;
  }
  if (range.size() == count) return range;
  throw transient_failure(
      fmt::format("{} ended after {} of {} bytes", file.name, offset + range.size(), end));
}

void Client::get(const RemoteFile& file, uint64_t offset, const std::string& range, const BodySink& sink) {
  // Each attempt starts at the hub, since the URLs that it redirects to expire.
  CurlRequest request{.url = url_of(file.commit, file.name),
                      .connect_timeout = settings_.stall_timeout,
                      .stall_timeout = settings_.stall_timeout,
                      .read_buffer_bytes = size_t{512} << 10};
  if (!range.empty()) request.headers.push_back("Range: " + range);
  uint64_t received_bytes = 0;
  request.on_body = [&](const CurlResponse& head, std::string_view bytes) {
    const bool is_partial = head.status() == 206;
    if (is_partial && received_bytes == 0) check_range(head, offset);
    sink((is_partial ? offset : 0) + received_bytes, bytes);
    received_bytes += bytes.size();
  };
  const CurlResponse response =
      follow_redirects(std::move(request), [](const CurlResponse& /*hop*/) { return true; });
  if (response.status() != 200 && response.status() != 206) throw error_for(response, file.commit, file.name);
}

CurlResponse Client::follow_redirects(CurlRequest request,
                                      const std::function<bool(const CurlResponse&)>& should_follow) {
  for (int redirects = 0;; ++redirects) {
    CurlResponse response = send(request);
    const std::optional<std::string> next = response.redirect();
    if (!should_follow(response) || !next) return response;
    if (redirects == limits::download_redirects) throw Error::invalid("the hub redirects too many times");
    request.url = *next;
  }
}

CurlResponse Client::send(CurlRequest request) {
  const std::string origin(origin_of(request.url));
  if (origin == origin_of(settings_.endpoint)) request.bearer_token = checked_token(settings_.token);
  request.ca_file = settings_.ca_file;
  request.ca_folder = settings_.ca_folder;
  const std::optional<CurlResponse> response = curl_.perform(std::move(request));
  throw_if_stopped(stop_);
  const std::optional<CurlFailure>& failure = response.value().failure;
  if (!failure) return *response;

  const std::string message = fmt::format("the request to {} failed: {}", origin, failure->detail);
  if (failure->kind == CurlFailure::Kind::untrusted_certificate)
    throw Error::invalid(message + " (set SSL_CERT_FILE to the CA bundle to trust)");
  throw failure->kind == CurlFailure::Kind::bad_url ? Error::invalid(message) : transient_failure(message);
}

std::string_view Client::base_url() const {
  return std::string_view(settings_.endpoint).substr(0, settings_.endpoint.find_last_not_of('/') + 1);
}

std::string Client::url_of(const std::string& revision, const std::string& name) const {
  return fmt::format("{}/{}/resolve/{}/{}", base_url(), repository_, without_slashes(revision, "%2F"), name);
}

Error Client::error_for(const CurlResponse& response, const std::string& revision,
                        const std::string& name) const {
  const long status = response.status();
  const std::string code = response.header("X-Error-Code").value_or("");
  const std::string_view token_advice = settings_.token.text.empty()
                                            ? "set HF_TOKEN to a token that has access"
                                            : "check that your token has access";
  if (code == "GatedRepo") {
    return Error::invalid(fmt::format("the model is gated: accept its terms on its page at {}, and {}",
                                      settings_.endpoint, token_advice));
  }
  if (code == "RevisionNotFound") return Error::invalid("the model has no revision " + in_quotes(revision));
  // Without a token the hub answers 401 for a missing model too, so as not to reveal private ones.
  if (code == "RepoNotFound" || status == 401) {
    return Error::invalid(
        fmt::format("there is no such folder, and no such model at {}; if it is private, {}",
                    settings_.endpoint, token_advice));
  }

  std::string message = fmt::format("{} answered HTTP {} for {}", settings_.endpoint, status, name);
  if (const auto detail = response.header("X-Error-Message")) message += ": " + in_quotes(*detail);
  if (status == 403) message += fmt::format("; if the model is gated or private, {}", token_advice);
  return status == 408 || status == 429 || status >= 500 ? transient_failure(message)
                                                         : Error::invalid(message);
}

}  // namespace reprise::hub
