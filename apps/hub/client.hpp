#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "apps/hub/http.hpp"
#include "schema/error.hpp"

namespace reprise::hub {

/// One file of a model at one commit. Its names are checked, and fit to use in paths.
struct RemoteFile {
  std::string name;
  std::string commit;
  /// Names the content. For a large file it is the SHA-256.
  std::string etag;
  uint64_t bytes = 0;
};

/// Speaks the hub's protocol about one model. Each call is a single attempt.
class Client {
 public:
  Client(const HubSettings& settings, std::string repository, std::stop_token stop);

  /// Nothing if the model has no such file.
  std::optional<RemoteFile> describe(const std::string& revision, const std::string& name,
                                     std::chrono::seconds timeout);
  void read(const RemoteFile& file, uint64_t offset, const BodySink& sink);

 private:
  std::string url_of(const std::string& revision, const std::string& name) const;
  /// Why the last answer was not a success.
  Error refusal(const std::string& revision, const std::string& name) const;

  const HubSettings& settings_;
  std::string repository_;
  Http http_;
};

}  // namespace reprise::hub
