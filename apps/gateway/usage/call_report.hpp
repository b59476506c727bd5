#pragma once

#include <string>

#include "schema/call.hpp"
#include "schema/time.hpp"

namespace reprise {

enum class CallStatus : uint8_t { running, completed, failed, cancelled };

constexpr std::string_view to_string(CallStatus status) {
  constexpr std::array names{"running", "completed", "failed", "cancelled"};
  return names.at(std::to_underlying(status));
}

/// What every gateway knows of a call that has ended. It holds no text of the prompt or the reply.
struct CallReport {
  Date ended() const { return began + std::chrono::duration_cast<Date::duration>(Seconds(seconds)); }
  uint32_t computed_tokens() const {
    return usage.prompt_tokens - std::min(usage.cached_tokens, usage.prompt_tokens);
  }
  /// The mean, or nothing if no token followed another.
  std::optional<double> token_gap_s() const {
    if (usage.completion_tokens < 2 || usage.timing.decode_s <= 0) return std::nullopt;
    return usage.timing.decode_s / (usage.completion_tokens - 1);
  }

  /// Its reply's.
  CallId id{};
  std::string model;
  std::string tenant;
  CallClass call_class = CallClass::interactive;
  /// A session and its sub-agents. Both ids differ between tenants, and the names are empty if inferred.
  uint64_t task = 0;
  std::string task_name;
  uint64_t session = 0;
  std::string session_name;
  /// The reply hands the turn back: it calls no tool, and is not a sub-agent's.
  bool ends_task = false;
  Date began;
  double seconds = 0;
  double first_token_s = 0;
  CallStatus status = CallStatus::running;
  /// Only of a call that completed.
  Usage usage;
};

}  // namespace reprise
