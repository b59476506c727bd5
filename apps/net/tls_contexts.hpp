#pragma once

#include <openssl/types.h>

#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

namespace reprise {

using TlsContext = std::shared_ptr<SSL_CTX>;

/// A thread-safe cache of TLS client contexts, one for each version of a CA bundle. The system's bundle takes
/// tens of milliseconds to load.
class TlsContexts {
 public:
  /// An empty path means the system's CA bundle. Throws an `Error` if it cannot be loaded.
  TlsContext for_ca_file(const std::filesystem::path& ca_file);

 private:
  using Version = std::pair<std::filesystem::path, std::filesystem::file_time_type>;

  std::mutex mutex_;
  std::map<Version, std::weak_ptr<SSL_CTX>> contexts_;
};

/// Empties this thread's queue of OpenSSL's errors, and gives the reason of the first.
std::string take_tls_failure();

}  // namespace reprise
