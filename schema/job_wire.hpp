#pragma once

#include "schema/codec/blocks_wire.hpp"
#include "schema/codec/call_wire.hpp"
#include "schema/job.capnp.h"
#include "schema/job.hpp"
#include "schema/load.hpp"

namespace reprise::wire {

reprise::AttemptId read(AttemptId::Reader in);
void write(AttemptId::Builder out, const reprise::AttemptId& id);

reprise::RoutingHints read(Guidance::Reader in);
void write(Guidance::Builder out, const reprise::RoutingHints& routing_hints);

/// The flow is not part of the message: it travels beside it. Only a router writes the guidance.
Job read(Generate::Reader in);
Job read(Prefetch::Reader in);
void write(Generate::Builder out, const Job& job);

reprise::FirstTokenInfo read(Prelude::Reader in);
void write(Prelude::Builder out, const reprise::FirstTokenInfo& first_token_info);

reprise::Progress read(Progress::Reader in);
void write(Progress::Builder out, const reprise::Progress& progress);

Load read(LoadEvent::Reader in);
void write(LoadEvent::Builder out, const Load& load);

reprise::JobReport read(JobReport::Reader in);
void write(JobReport::Builder out, const reprise::JobReport& report);

reprise::Backlog read(Backlog::Reader in);
void write(Backlog::Builder out, const reprise::Backlog& backlog);

}  // namespace reprise::wire
