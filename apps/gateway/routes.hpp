#pragma once

#include "apps/gateway/access.hpp"

namespace reprise {

class Gateway;

/// The access rule of the route that `path` matches.
Access access_for(std::string_view path);

/// Finds the request's route, checks its access rule and method, and runs its handler. An `Error` becomes the
/// response.
void serve_request(Gateway& gateway, HttpRequest& request, std::unique_ptr<Responder> responder);

}  // namespace reprise
