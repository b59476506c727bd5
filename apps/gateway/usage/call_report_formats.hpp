#pragma once

#include "apps/gateway/usage/call_report.hpp"
#include "apps/gateway/usage/cost.hpp"
#include "schema/call.capnp.h"

namespace reprise {

/// Between gateways.
CallReport read_report(wire::CallReport::Reader in);
void write_report(wire::CallReport::Builder out, const CallReport& report);

/// For the log: one JSON object. The error's code and the trace's id may be empty.
std::string log_line(const CallReport& report, const Prices& prices, std::string_view error_code,
                     std::string_view trace_id);

}  // namespace reprise
