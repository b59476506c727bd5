#pragma once

#include "schema/job_wire.hpp"
#include "schema/upstream.capnp.h"
#include "schema/upstream.hpp"

namespace reprise::wire {

reprise::Errand read(Errand::Reader in);
void write(Errand::Builder out, const reprise::Errand& errand);

reprise::Receipt read(Receipt::Reader in);
void write(Receipt::Builder out, const reprise::Receipt& receipt);

UpstreamTraits read(TraitsEvent::Reader in);
void write(TraitsEvent::Builder out, const UpstreamTraits& traits);
std::vector<ListedUpstream> read(RosterEvent::Reader in);
void write(RosterEvent::Builder out, const std::vector<ListedUpstream>& upstreams);

}  // namespace reprise::wire
