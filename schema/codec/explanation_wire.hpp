#pragma once

#include "schema/codec/wire.hpp"
#include "schema/explanation.capnp.h"
#include "schema/explanation.hpp"

namespace reprise::wire {

reprise::Miss read(Miss::Reader in);
void write(Miss::Builder out, const reprise::Miss& miss);

reprise::RouteReport read(RouteReport::Reader in);
void write(RouteReport::Builder out, const reprise::RouteReport& route);

reprise::Timing read(Timing::Reader in);
void write(Timing::Builder out, const reprise::Timing& timing);

}  // namespace reprise::wire
