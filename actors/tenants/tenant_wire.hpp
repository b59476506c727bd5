#pragma once

#include "actors/tenants/tenant.hpp"
#include "schema/call.capnp.h"

namespace reprise::wire {

Tenant read(Opened::Terms::Reader in);
void write(Opened::Terms::Builder out, const Tenant& tenant);

}  // namespace reprise::wire
