#include "actors/tenants/tenant_wire.hpp"

#include <algorithm>
#include <utility>

#include "schema/codec/call_wire.hpp"

namespace reprise::wire {

Tenant read(Opened::Terms::Reader in) {
  Tenant tenant{.id = in.getId(),
                .weights = {.tenant = in.getWeight()},
                .highest_class = read_enum(in.getHighestClass(), reprise::CallClass::batch),
                .quota = read(in.getQuota()),
                .cache_scope = std::string(view(in.getCacheScope()))};
  auto& classes = tenant.weights.classes;
  const auto sent = in.getClassWeights();
  for (unsigned index = 0; index < std::min<size_t>(sent.size(), classes.size()); ++index)
    classes.at(index) = sent[index];
  return tenant;
}

void write(Opened::Terms::Builder out, const Tenant& tenant) {
  out.setId(tenant.id);
  out.setWeight(tenant.weights.tenant);
  out.setClassWeights(kj::arrayPtr(tenant.weights.classes.data(), tenant.weights.classes.size()));
  out.setHighestClass(std::to_underlying(tenant.highest_class));
  write(out.initQuota(), tenant.quota);
  out.setCacheScope(text(tenant.cache_scope));
}

}  // namespace reprise::wire
