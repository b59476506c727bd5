#pragma once

#include <chrono>
#include <optional>

#include "apps/net/http.hpp"
#include "schema/call.hpp"
#include "schema/util/json.hpp"

namespace reprise {

/// What a request says of how it should be scheduled and cached. None of it changes the answer.
class Hints {
 public:
  /// A header outranks the body. Throws an `Error` that names a value that is wrong.
  Hints(const HttpRequest& request, const Json& body);

  /// Sets the call's class, guessing if none was named, and its retention.
  void apply(Call& call, bool is_sub_agent) const;

 private:
  std::optional<CallClass> call_class_;
  std::optional<std::chrono::seconds> retention_;
};

}  // namespace reprise
