#include "apps/net/tls_contexts.hpp"

#include <fmt/format.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include "apps/net/environment.hpp"
#include "schema/error.hpp"

namespace reprise {
namespace {

TlsContext new_client_context() {
  TlsContext context(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  ensure(context != nullptr, "OpenSSL offers TLS");
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  // The file may hold an intermediate CA, or the server's own certificate.
  X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context.get()), X509_V_FLAG_PARTIAL_CHAIN);
  // Many servers close without notice. HTTP's own framing shows whether a response is whole.
  SSL_CTX_set_options(context.get(), SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_mode(context.get(), SSL_MODE_RELEASE_BUFFERS | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  SSL_CTX_set_read_ahead(context.get(), 1);
  return context;
}

}  // namespace

TlsContext TlsContexts::for_ca_file(const std::filesystem::path& ca_file) {
  const std::filesystem::path file = ca_file.empty() ? system_ca_file() : ca_file;
  std::error_code ignored;
  const Version version{ca_file, std::filesystem::last_write_time(file, ignored)};
  const std::scoped_lock lock(mutex_);
  std::erase_if(contexts_, [](const auto& entry) { return entry.second.expired(); });
  if (TlsContext known = contexts_[version].lock()) return known;

  TlsContext context = new_client_context();
  ERR_clear_error();
  if (file.empty()) {
    SSL_CTX_set_default_verify_paths(context.get());
  } else if (SSL_CTX_load_verify_file(context.get(), file.c_str()) != 1) {
    throw Error::invalid(fmt::format("cannot load certificate authorities from {}: {}",
                                     in_quotes(file.string()), take_tls_failure()));
  }
  if (const auto folder = environment_variable("SSL_CERT_DIR"); ca_file.empty() && !folder.empty())
    SSL_CTX_load_verify_dir(context.get(), folder.c_str());
  contexts_[version] = context;
  return context;
}

std::string take_tls_failure() {
  const unsigned long first = ERR_get_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(first)) return describe_errno(ERR_GET_REASON(first));
  const char* const reason = ERR_reason_error_string(first);
  return reason == nullptr ? "no reason given" : reason;
}

}  // namespace reprise
