#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "apps/hub/hub.hpp"
#include "apps/net/curl_client.hpp"
#include "schema/error.hpp"

namespace reprise::hub {

/// One file of a model at one commit. Its names are validated, and safe to use in paths.
struct RemoteFile {
  std::string name;
  std::string commit;
  /// Names the content. For a large file it is the SHA-256.
  std::string etag;
  uint64_t bytes = 0;
};

/// The files of a model at one commit, but for those whose names are not safe to use in paths.
struct Listing {
  std::string commit;
  std::vector<std::string> files;
};

/// Takes the bytes of a file that begin at `offset`.
using BodySink = std::function<void(uint64_t offset, std::string_view bytes)>;

/// A Hugging Face Hub client for one model. Each call is a single attempt.
class Client {
 public:
  Client(const HubSettings& settings, std::string repository, std::stop_token stop);

  /// Nothing if the model has no such file.
  std::optional<RemoteFile> describe(const std::string& revision, const std::string& name,
                                     std::chrono::seconds timeout);
  Listing list(const std::string& revision, std::chrono::seconds timeout);
  /// Asks for the bytes from `offset` on. A server may send them from 0 instead.
  void read(const RemoteFile& file, uint64_t offset, const BodySink& sink);
  /// Exactly `count` bytes from `offset` on, even from a server that ignores ranges.
  std::string read_range(const RemoteFile& file, uint64_t offset, uint64_t count);

 private:
  /// `range` is a value for the header `Range` that starts at `offset`, or is empty.
  void get(const RemoteFile& file, uint64_t offset, const std::string& range, const BodySink& sink);
  std::string_view base_url() const;
  std::string url_of(const std::string& revision, const std::string& name) const;
  /// Throws an `Error` if no response comes.
  CurlResponse send(CurlRequest request);
  /// Follows redirects for as long as `should_follow` says so.
  CurlResponse follow_redirects(CurlRequest request,
                                const std::function<bool(const CurlResponse&)>& should_follow);
  Error error_for(const CurlResponse& response, const std::string& revision, const std::string& name) const;

  const HubSettings& settings_;
  std::string repository_;
  std::stop_token stop_;
  CurlClient curl_{stop_};
};

/// Downloads `file` to `blob` and verifies it. Until then the bytes are in `blob.incomplete`, from which a
/// later attempt or run resumes. The caller holds the blob's lock.
void download(Client& client, const RemoteFile& file, const std::filesystem::path& blob,
              std::chrono::milliseconds retry_backoff, const std::stop_token& stop);

}  // namespace reprise::hub
