#pragma once

#include "apps/gateway/gateway.hpp"

namespace reprise {

class Gateway;

/// Makes the check that runs on the server's thread before a body is read. It refuses a request from a site
/// that is not allowed, and one with a body from an unknown caller.
HttpPrecheck make_precheck(const GatewayOptions& options);

/// Finds the request's route, checks its access rule and method, and runs its handler. An `Error` becomes the
/// response.
void serve_request(Gateway& gateway, HttpRequest& request, std::unique_ptr<Responder> responder);

}  // namespace reprise
