#pragma once

#include "apps/net/http.hpp"

namespace reprise {

/// The bearer key for admin routes. It is a hash of the cluster's secret, since HTTP is not encrypted and the
/// secret would let a listener join the cluster. Empty for an empty secret.
std::string admin_key_for(const std::string& secret);

/// Always false for an empty key.
bool has_bearer_key(const HttpRequest& request, const std::string& key);
/// Throws an `Error` unless the request's bearer token is `key`.
void require_admin(const HttpRequest& request, const std::string& key);

}  // namespace reprise
