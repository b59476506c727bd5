#pragma once

#include <openssl/types.h>

#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

namespace reprise {

using TlsContext = std::shared_ptr<SSL_CTX>;

/// A client's TLS settings for each file of authorities. The system's takes tens of milliseconds to load, so
/// servers share a context until its file changes. Any thread may use this.
class TlsContexts {
 public:
  /// An empty path means the system's authorities. Throws an `Error` if they cannot be loaded.
  TlsContext trusting(const std::filesystem::path& ca_file);

 private:
  using Edition = std::pair<std::filesystem::path, std::filesystem::file_time_type>;

  std::mutex mutex_;
  std::map<Edition, std::weak_ptr<SSL_CTX>> contexts_;
};

/// Empties this thread's queue of OpenSSL's errors, and gives the reason of the first.
std::string take_tls_failure();

}  // namespace reprise
