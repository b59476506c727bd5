#pragma once

#include <filesystem>

namespace reprise {

/// The file of the certificate authorities that this machine trusts, or empty. An OpenSSL or a libcurl from
/// conda-forge would look only in its own folder, and miss those that an administrator has added.
inline std::filesystem::path system_authorities() {
  for (const char* usual : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                            "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (std::error_code ignored; std::filesystem::is_regular_file(usual, ignored)) return usual;
  }
  return {};
}

}  // namespace reprise
