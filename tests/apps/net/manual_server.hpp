#pragma once

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <memory>
#include <stdexcept>
#include <string>
#include <tuple>
#include <utility>

#include "tests/apps/upstream/listener_queue.hpp"
#include "tests/support/scratch_folder.hpp"

namespace reprise {

inline void require(bool holds, const char* what) {
  if (!holds) throw std::runtime_error(std::string("expected that ") + what);
}

/// A self-signed certificate, in a file for the client and in a context for the server.
class Certificate {
 public:
  explicit Certificate(const char* names) {
    const std::unique_ptr<EVP_PKEY, void (*)(EVP_PKEY*)> key(EVP_EC_gen("P-256"), EVP_PKEY_free);
    const std::unique_ptr<X509, void (*)(X509*)> made(X509_new(), X509_free);
    X509_set_version(made.get(), X509_VERSION_3);
    X509_gmtime_adj(X509_getm_notBefore(made.get()), -3600);
    X509_gmtime_adj(X509_getm_notAfter(made.get()), 3600);
    X509_set_pubkey(made.get(), key.get());
    X509_NAME* const name = X509_get_subject_name(made.get());
    X509_NAME_add_entry_by_txt(name, "O", MBSTRING_ASC, reinterpret_cast<const unsigned char*>("test"), -1,
                               -1, 0);
    X509_set_issuer_name(made.get(), name);
    X509_EXTENSION* const extension = X509V3_EXT_conf_nid(nullptr, nullptr, NID_subject_alt_name, names);
    X509_add_ext(made.get(), extension, -1);
    X509_EXTENSION_free(extension);
    X509_sign(made.get(), key.get(), EVP_sha256());
    const std::unique_ptr<BIO, int (*)(BIO*)> output(BIO_new_file(file().c_str(), "w"), BIO_free);
    require(PEM_write_bio_X509(output.get(), made.get()) == 1 &&
                SSL_CTX_use_certificate(context(), made.get()) == 1 &&
                SSL_CTX_use_PrivateKey(context(), key.get()) == 1,
            "a certificate can be made");
  }

  std::string file() const { return folder_.file("ca.pem"); }
  SSL_CTX* context() const { return context_.get(); }

 private:
  ScratchFolder folder_;
  std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> context_{SSL_CTX_new(TLS_server_method()), SSL_CTX_free};
};

/// The server's end of one connection, which a test reads and writes itself. Its calls block, within a
/// deadline.
class ManualPeer {
 public:
  ManualPeer(int socket, const Certificate* certificate) : socket_(socket) {
    const timeval timeout{.tv_sec = socket_test_timeout.count()};
    const int yes = 1;
    setsockopt(socket_, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    setsockopt(socket_, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    setsockopt(socket_, IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes);
    if (certificate == nullptr) return;
    tls_.reset(SSL_new(certificate->context()));
    SSL_set_options(tls_.get(), SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_set_fd(tls_.get(), socket_);
    SSL_accept(tls_.get());
  }

  ManualPeer(const ManualPeer&) = delete;
  ManualPeer& operator=(const ManualPeer&) = delete;
  ~ManualPeer() { close(); }

  std::string read_head() {
    while (!input_.contains("\r\n\r\n")) require(read_more() > 0, "a request's head comes");
    return read(input_.find("\r\n\r\n") + 4);
  }

  std::string read(size_t bytes) {
    while (input_.size() < bytes) require(read_more() > 0, "a request's body comes");
    std::string taken = input_.substr(0, bytes);
    input_.erase(0, bytes);
    return taken;
  }

  void write(std::string_view bytes) {
    const ssize_t written = tls_ ? SSL_write(tls_.get(), bytes.data(), static_cast<int>(bytes.size()))
                                 : ::write(socket_, bytes.data(), bytes.size());
    require(written == std::ssize(bytes), "the client takes a response");
  }

  /// Waits for the client to close the connection.
  bool sees_hang_up() {
    errno = 0;
    return read_more() <= 0 && errno != EAGAIN;
  }

  std::string server_name() const {
    const char* const name = SSL_get_servername(tls_.get(), TLSEXT_NAMETYPE_host_name);
    return name == nullptr ? "" : name;
  }

  void stop_writing() const { shutdown(socket_, SHUT_WR); }

  void close() {
    if (socket_ >= 0) ::close(std::exchange(socket_, -1));
  }

 private:
  ssize_t read_more() {
    std::array<char, 16 << 10> buffer{};
    const ssize_t bytes = tls_ ? SSL_read(tls_.get(), buffer.data(), buffer.size())
                               : ::read(socket_, buffer.data(), buffer.size());
    if (bytes > 0) input_.append(buffer.data(), static_cast<size_t>(bytes));
    return bytes;
  }

  int socket_;
  std::unique_ptr<SSL, void (*)(SSL*)> tls_{nullptr, SSL_free};
  std::string input_;
};

/// A port on loopback. Until `listen`, it refuses connections.
class ManualServer {
 public:
  ManualServer() {
    std::ignore = std::signal(SIGPIPE, SIG_IGN);
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    auto* const generic = reinterpret_cast<sockaddr*>(&address);
    require(bind(socket_, generic, size) == 0 && getsockname(socket_, generic, &size) == 0, "a port is free");
    port_ = ntohs(address.sin_port);
  }

  ManualServer(const ManualServer&) = delete;
  ManualServer& operator=(const ManualServer&) = delete;
  ~ManualServer() { close(socket_); }

  uint16_t port() const { return port_; }
  void listen() const { ::listen(socket_, SOMAXCONN); }

  void share_port() const {
    const int yes = 1;
    setsockopt(socket_, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  }

  ManualPeer accept(const Certificate* certificate = nullptr) const {
    require(has_connection(socket_test_timeout), "a connection comes");
    return {::accept(socket_, nullptr, nullptr), certificate};
  }

  bool has_connection(std::chrono::milliseconds timeout = {}) const {
    pollfd waiting{.fd = socket_, .events = POLLIN};
    return poll(&waiting, 1, static_cast<int>(timeout.count())) == 1;
  }

 private:
  int socket_ = socket(AF_INET, SOCK_STREAM, 0);
  uint16_t port_ = 0;
};

}  // namespace reprise
