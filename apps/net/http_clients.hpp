#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "actors/upstream/http_client.hpp"
#include "apps/net/origin.hpp"

namespace reprise {

/// The one thread that speaks HTTP/1.1 to every upstream. It follows no redirects and uses no proxies.
/// Clients and transfers may be destroyed on any thread, and must be before this is.
class HttpClients {
 public:
  HttpClients();
  ~HttpClients();

  /// `api_key`, unless empty, goes as a Bearer token. `ca_file` has the authorities to trust for TLS; empty
  /// means the system's. Throws an `Error` if either is unfit. Any thread may call it. A transfer may outlive
  /// its client.
  std::shared_ptr<HttpClient> client_for(const Origin& origin, const std::string& api_key,
                                         const std::filesystem::path& ca_file);

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace reprise
