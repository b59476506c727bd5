#pragma once

#include "apps/bench/server.hpp"

namespace reprise::bench {

struct FleetProbe {
  /// The longest prompt, if the context allows.
  uint32_t depth_tokens = 4096;
  /// The most calls that decode together.
  uint32_t batch = 8;
  uint32_t rounds = 2;

  // Sizes, which timing cannot find. Reprise's status gives some.
  std::optional<uint32_t> workers;
  std::optional<uint32_t> kv_tokens;
  std::optional<uint32_t> host_tokens;
  std::optional<uint32_t> block_tokens;
  std::optional<uint32_t> kv_bytes_per_token;
  std::optional<uint32_t> max_sequences;
  std::optional<uint32_t> step_tokens;
};

/// Times an idle server's prefill and decode, and gives the text of a fleet file.
std::string measure_fleet(const Server& server, FleetProbe probe, const std::stop_token& stop,
                          const std::function<void(const std::string&)>& on_progress);

}  // namespace reprise::bench
