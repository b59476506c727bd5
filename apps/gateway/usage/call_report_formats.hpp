#pragma once

#include "apps/gateway/usage/call_report.hpp"
#include "apps/gateway/usage/cost.hpp"
#include "schema/call.capnp.h"

namespace reprise {

/// The wire form, which gateways send each other.
CallReport read_report(wire::CallReport::Reader in);
void write_report(wire::CallReport::Builder out, const CallReport& report);

/// The call's log line, a JSON object. `error_code` and `trace_id` may be empty.
std::string log_line(const CallReport& report, const Prices& prices, std::string_view error_code,
                     std::string_view trace_id);

}  // namespace reprise
