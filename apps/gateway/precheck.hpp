#pragma once

#include "apps/gateway/gateway.hpp"

namespace reprise {

/// Makes the check that runs on the server's thread before a body is read. It refuses a request from a site
/// that is not allowed, and one with a body from an unknown caller.
HttpPrecheck make_precheck(const GatewayOptions& options);

}  // namespace reprise
