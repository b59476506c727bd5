#pragma once

#include "schema/job_wire.hpp"
#include "schema/upstream.capnp.h"
#include "schema/upstream.hpp"

namespace reprise::wire {

reprise::ForwardedRequest read(Errand::Reader in);
void write(Errand::Builder out, const reprise::ForwardedRequest& forwarded);

reprise::UpstreamResult read(Receipt::Reader in);
void write(Receipt::Builder out, const reprise::UpstreamResult& result);

UpstreamModelInfo read(TraitsEvent::Reader in);
void write(TraitsEvent::Builder out, const UpstreamModelInfo& traits);
std::vector<ListedUpstream> read(RosterEvent::Reader in);
void write(RosterEvent::Builder out, const std::vector<ListedUpstream>& upstreams);

}  // namespace reprise::wire
