#include "actors/tenants/tenant.hpp"

#include <algorithm>

namespace reprise {

void Tenant::apply_to(Call& call) const {
  call.flow.tenant = id;
  call.flow.weights = weights;
  call.quota = quota;
  call.cache_scope = cache_scope;
  if (call.flow.call_class < highest_class) {
    call.flow.call_class = highest_class;
    call.class_is_inferred = false;
  }
}

std::optional<CallClass> class_named(std::string_view name) {
  const auto* found = std::ranges::find(class_names, name);
  if (found == class_names.end()) return std::nullopt;
  return static_cast<CallClass>(found - class_names.begin());
}

}  // namespace reprise
