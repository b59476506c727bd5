#include "apps/hub/client.hpp"

#include <fmt/format.h>

#include <charconv>

#include "apps/hub/names.hpp"
#include "apps/hub/retry.hpp"
#include "schema/limits.hpp"

namespace reprise::hub {
namespace {

/// What the answers along a chain of redirects say about a file. The first to speak is believed.
struct FileHeaders {
  void gather(const Http& http) {
    if (!commit) commit = http.header("X-Repo-Commit");
    if (!etag) etag = http.header("X-Linked-Etag");
    if (!size) size = http.header("X-Linked-Size");
    if (http.status() != 200) return;
    if (!etag) etag = http.header("ETag");
    if (!size) size = http.header("Content-Length");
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

/// Calls `request` with each address of a chain of redirects, for as long as it returns true.
void follow_redirects(const Http& http, std::string url, const auto& request) {
  for (int redirects = 0; request(url) && http.redirect(); ++redirects) {
    if (redirects == limits::download_redirects) throw Error::invalid("the hub redirects without end");
    url = *http.redirect();
  }
}

}  // namespace

Client::Client(const HubSettings& settings, std::string repository, std::stop_token stop)
    : settings_(settings), repository_(std::move(repository)), http_(settings, std::move(stop)) {
  if (!settings.endpoint.starts_with("https://") && !settings.endpoint.starts_with("http://")) {
    throw Error::invalid("HF_ENDPOINT must begin with https:// or http://, and is " +
                         in_quotes(settings.endpoint));
  }
}

std::optional<RemoteFile> Client::describe(const std::string& revision, const std::string& name,
                                           std::chrono::seconds timeout) {
  FileHeaders headers;
  follow_redirects(http_, url_of(revision, name), [&](const std::string& url) {
    http_.head(url, timeout);
    headers.gather(http_);
    return !headers.complete();
  });
  // A mirror may leave out the code.
  if (http_.status() == 404 && http_.header("X-Error-Code").value_or("EntryNotFound") == "EntryNotFound") {
    return std::nullopt;
  }
  if (http_.status() >= 400) throw refusal(revision, name);
  return headers.checked(name);
}

void Client::read(const RemoteFile& file, uint64_t offset, const BodySink& sink) {
  // Each attempt starts at the hub, since the addresses that it redirects to expire.
  follow_redirects(http_, url_of(file.commit, file.name), [&](const std::string& url) {
    http_.get(url, offset, sink);
    return true;
  });
  if (http_.status() != 200 && http_.status() != 206) throw refusal(file.commit, file.name);
}

std::string Client::url_of(const std::string& revision, const std::string& name) const {
  const std::string base = settings_.endpoint.substr(0, settings_.endpoint.find_last_not_of('/') + 1);
  return fmt::format("{}/{}/resolve/{}/{}", base, repository_, without_slashes(revision, "%2F"), name);
}

Error Client::refusal(const std::string& revision, const std::string& name) const {
  const long status = http_.status();
  const std::string code = http_.header("X-Error-Code").value_or("");
  const std::string_view token_advice = settings_.token.empty() ? "set HF_TOKEN to a token that has access"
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
  if (const auto words = http_.header("X-Error-Message")) message += ": " + in_quotes(*words);
  if (status == 403) message += fmt::format("; if the model is gated or private, {}", token_advice);
  return status == 408 || status == 429 || status >= 500 ? passing_failure(message) : Error::invalid(message);
}

}  // namespace reprise::hub
