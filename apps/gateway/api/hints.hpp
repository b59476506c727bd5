#pragma once

#include <chrono>
#include <optional>

#include "apps/net/http.hpp"
#include "schema/call.hpp"
#include "schema/util/json.hpp"

namespace reprise {

/// A request's scheduling and cache-retention hints. They never change the answer.
class Hints {
 public:
  /// A header overrides the body. Throws an `Error` that names an invalid value.
  Hints(const HttpRequest& request, const Json& body);

  /// Sets the call's retention and its class, which is inferred if the request named none.
  void apply(Call& call, bool is_sub_agent) const;

 private:
  std::optional<CallClass> call_class_;
  std::optional<std::chrono::seconds> retention_;
};

}  // namespace reprise
