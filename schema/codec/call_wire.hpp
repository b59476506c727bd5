#pragma once

#include "schema/call.capnp.h"
#include "schema/call.hpp"
#include "schema/codec/wire.hpp"

namespace reprise::wire {

Tokens read(capnp::List<uint32_t>::Reader in);

reprise::Sampling read(Sampling::Reader in);
void write(Sampling::Builder out, const reprise::Sampling& sampling);

reprise::Quota read(Quota::Reader in);
void write(Quota::Builder out, const reprise::Quota& quota);

/// The flow is not part of the message: it travels beside it.
Call read(Submit::Reader in);
void write(Submit::Builder out, CallId id, const Call& call);

reprise::Delta read(Delta::Reader in);
void write(Delta::Builder out, CallId id, const reprise::Delta& delta);

reprise::Usage read(Usage::Reader in);
void write(Usage::Builder out, const reprise::Usage& usage);

}  // namespace reprise::wire
