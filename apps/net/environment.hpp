#pragma once

#include <cstdlib>
#include <filesystem>

namespace reprise {

/// Empty if it is not set.
inline std::string environment_variable(const char* name) {
  const char* const value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets variables
  return value == nullptr ? "" : value;
}

/// The system's CA bundle, or empty. `SSL_CERT_FILE` overrides it. OpenSSL and libcurl from conda-forge would
/// look only in their own folder, and miss the certificates that an administrator has added.
inline std::filesystem::path system_ca_file() {
  if (std::string chosen = environment_variable("SSL_CERT_FILE"); !chosen.empty()) return chosen;
  for (const char* usual : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                            "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (std::error_code ignored; std::filesystem::is_regular_file(usual, ignored)) return usual;
  }
  return {};
}

}  // namespace reprise
