#pragma once

#include <span>

#include "schema/call_wire.hpp"
#include "schema/job.capnp.h"
#include "schema/job.hpp"

namespace reprise::wire {

reprise::AttemptId read(AttemptId::Reader in);
void write(AttemptId::Builder out, const reprise::AttemptId& id);

std::vector<reprise::BlockKey> read(capnp::List<BlockKey>::Reader in);
/// `out` has the size of `keys`.
void write(capnp::List<BlockKey>::Builder out, std::span<const reprise::BlockKey> keys);

/// The flow is not part of the message: it travels beside it.
Job read(Generate::Reader in);
void write(Generate::Builder out, const Job& job);

reprise::Progress read(Progress::Reader in);
void write(Progress::Builder out, const reprise::Progress& progress);

Load read(LoadEvent::Reader in);
void write(LoadEvent::Builder out, const Load& load);

}  // namespace reprise::wire
