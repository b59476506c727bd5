#pragma once

#include "apps/gateway/gateway.hpp"

namespace reprise {

/// What refuses a request by its head alone, on the server's thread: one from a foreign site, and the body of
/// a caller who is not known.
HttpScreen make_precheck(const GatewayOptions& options);

}  // namespace reprise
