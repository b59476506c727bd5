#pragma once

#include <ucp/api/ucp.h>

#include <compare>
#include <memory>
#include <string>
#include <vector>

#include "transport/bulk_pool.hpp"
#include "transport/socket_address.hpp"

namespace reprise::ucx {

/// Throws an `Error` that names `action`, unless the status is good.
void check(ucs_status_t status, std::string_view action);

/// An id that two processes share only if UCX's shared memory works between them. Being on one machine is not
/// enough: UCX wakes a sleeping receiver through a socket in the sender's network namespace.
const std::string& host_identity();

/// Selects the network devices and UCX transports that a link may use.
struct NetworkScope {
  /// UCX opens a port on each interface that it is given, so it gets only the one that leads to the peer.
  std::string interface;
  bool is_ipv6 = false;
  /// Whether the peer has the same `host_identity`.
  bool is_same_host = false;

  /// `local` is this end's address on the TCP connection to the peer.
  static NetworkScope from(const SocketAddress& local, bool is_same_host);
  auto operator<=>(const NetworkScope&) const = default;
};

/// A UCX context that is configured for one `NetworkScope`, with the bulk pools registered.
class UcxContext {
 public:
  UcxContext(const NetworkScope& scope, const std::vector<std::shared_ptr<BulkPool>>& pools);
  UcxContext(const UcxContext&) = delete;
  UcxContext& operator=(const UcxContext&) = delete;
  ~UcxContext();

  ucp_context_h get() const { return context_.get(); }
  const NetworkScope& scope() const { return scope_; }
  /// Whether UCX has loaded its CUDA module, found a GPU, and been allowed to use it.
  bool has_cuda() const;
  /// Null if UCX must register the memory itself.
  ucp_mem_h registration_of(const Bulk& bulk) const;

 private:
  struct Registration {
    std::shared_ptr<BulkPool> pool;
    ucp_mem_h memory = nullptr;
  };

  NetworkScope scope_;
  std::unique_ptr<ucp_context, decltype(&ucp_cleanup)> context_{nullptr, ucp_cleanup};
  std::vector<Registration> registrations_;
};

}  // namespace reprise::ucx
