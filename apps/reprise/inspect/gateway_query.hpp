#pragma once

#include <string>
#include <string_view>

#include "apps/net/origin.hpp"
#include "schema/util/json.hpp"

namespace reprise {

/// GETs `route`, followed by `name`, which may be any text; or POSTs `json` there, if there is any. `key` is
/// the bearer token, or empty. Throws an `Error` if nothing answers, or with the gateway's own message.
JsonDocument ask_gateway(std::string url, const std::string& key, std::string_view route,
                         std::string_view name = {}, const std::string& json = {});

/// Whether `url` is on loopback, and no other user listens on its port.
bool is_own_loopback(const std::string& url);

}  // namespace reprise
