#pragma once

#include <utility>

#include "actors/tenants/tenant.hpp"
#include "schema/call.capnp.h"
#include "schema/codec/call_wire.hpp"

namespace reprise::wire {

inline Tenant read(Opened::Terms::Reader in) {
  return {.id = in.getId(),
          .weights = {in.getWeight(), read_array(in.getClassWeights(), Weights().classes)},
          .highest_class = read_enum(in.getHighestClass(), reprise::CallClass::batch),
          .quota = read(in.getQuota()),
          .cache_scope = copy(in.getCacheScope())};
}

inline void write(Opened::Terms::Builder out, const Tenant& tenant) {
  out.setId(tenant.id);
  out.setWeight(tenant.weights.tenant);
  out.setClassWeights(list(tenant.weights.classes));
  out.setHighestClass(std::to_underlying(tenant.highest_class));
  write(out.initQuota(), tenant.quota);
  out.setCacheScope(text(tenant.cache_scope));
}

}  // namespace reprise::wire
