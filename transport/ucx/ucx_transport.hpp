#pragma once

#include <memory>

#include "transport/transport.hpp"

namespace reprise {

/// A transport over RDMA, shared memory or TCP, whichever UCX finds best for each peer. It listens at once,
/// unless the identity has no address, and throws an `Error` if it cannot.
std::unique_ptr<Transport> make_ucx_transport(TransportOptions options);

}  // namespace reprise
