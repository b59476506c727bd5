#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "actors/upstream/http_client.hpp"
#include "apps/net/origin.hpp"

namespace reprise {

/// Makes the HTTP/1.1 clients for upstreams, and owns the one thread that runs them. They follow no redirects
/// and use no proxies. Clients and transfers may be destroyed on any thread, and must be destroyed before
/// this is.
class HttpClients {
 public:
  HttpClients();
  ~HttpClients();

  /// `api_key`, unless empty, is sent as a Bearer token. `ca_file` is the CA bundle for TLS; empty means the
  /// system's. Throws an `Error` if either is invalid. Any thread may call it. A transfer may outlive its
  /// client.
  std::shared_ptr<HttpClient> client_for(const Origin& origin, const std::string& api_key,
                                         const std::filesystem::path& ca_file);

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace reprise
