#pragma once

#include <string>

#include "apps/gateway/usage/cost.hpp"
#include "schema/call.capnp.h"
#include "schema/call.hpp"
#include "schema/time.hpp"

namespace reprise {

enum class CallStatus : uint8_t { running, completed, failed, cancelled };

constexpr std::string_view to_string(CallStatus status) {
  constexpr std::array names{"running", "completed", "failed", "cancelled"};
  return names.at(std::to_underlying(status));
}

/// The record of an ended call that gateways send each other. It holds no prompt or reply text.
struct CallReport {
  WallTime ended() const { return began + std::chrono::duration_cast<WallTime::duration>(Seconds(seconds)); }
  uint32_t computed_tokens() const {
    return usage.prompt_tokens - std::min(usage.cached_tokens, usage.prompt_tokens);
  }
  /// The mean inter-token latency, or nothing for a reply of one token.
  std::optional<double> inter_token_latency_s() const {
    if (usage.completion_tokens < 2 || usage.timing.decode_s <= 0) return std::nullopt;
    return usage.timing.decode_s / (usage.completion_tokens - 1);
  }

  /// The id of the HTTP reply that the call belongs to.
  CallId id{};
  std::string model;
  std::string tenant;
  CallClass call_class = CallClass::interactive;
  /// A task is a session and its sub-agents. Both ids differ between tenants. A name is empty if the client
  /// gave none.
  uint64_t task = 0;
  std::string task_name;
  uint64_t session = 0;
  std::string session_name;
  /// The reply ends the agent's turn: it calls no tool, and is not a sub-agent's.
  bool ends_task = false;
  WallTime began;
  double seconds = 0;
  double ttft_s = 0;
  CallStatus status = CallStatus::running;
  /// Set only if the call completed.
  Usage usage;
};

/// The wire form, which gateways send each other.
CallReport read_report(wire::CallReport::Reader in);
void write_report(wire::CallReport::Builder out, const CallReport& report);

/// The call's log line, a JSON object. `error_code` and `trace_id` may be empty.
std::string log_line(const CallReport& report, const Prices& prices, std::string_view error_code,
                     std::string_view trace_id);

}  // namespace reprise
