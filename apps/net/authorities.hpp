#pragma once

#include <cstdlib>
#include <filesystem>

namespace reprise {

/// The file of the certificate authorities that this machine trusts, or empty. `SSL_CERT_FILE` names another.
/// An OpenSSL or a libcurl from conda-forge would look only in its own folder, and miss those that an
/// administrator has added.
inline std::filesystem::path system_authorities() {
  const char* const chosen =
      std::getenv("SSL_CERT_FILE");  // NOLINT(concurrency-mt-unsafe): nothing sets variables
  if (chosen != nullptr && *chosen != '\0') return chosen;
  for (const char* usual : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                            "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (std::error_code ignored; std::filesystem::is_regular_file(usual, ignored)) return usual;
  }
  return {};
}

}  // namespace reprise
