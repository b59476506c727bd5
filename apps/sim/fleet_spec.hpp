#pragma once

#include <algorithm>
#include <cstdint>

#include "actors/cluster/config/settings.hpp"
#include "actors/scaler/scaling_config.hpp"
#include "gpu/timed/timed_engine.hpp"

namespace reprise::sim {

/// Equal workers and the network between them. As it stands, it is the reference fleet: Qwen3-32B on two
/// H100s, eight times. docs/reference/simulator.md says what each figure means.
struct FleetSpec {
  /// Takes what a fleet file gives of these. Throws an `Error` with the file and the line.
  static FleetSpec read(const Settings& file);

  /// Throws an `Error` if its caches have too many blocks to be simulated.
  void check_size() const;

  /// Every node has a link to every other, with heartbeats, so a large fleet shares a few.
  uint32_t node_count() const { return std::min(workers, nodes); }
  TimedOptions engine() const;
  /// How many bytes of KV each byte of the timed engine's pages stands for.
  double bytes_per_page_byte() const;

  uint32_t workers = 8;
  /// So many of them take the role `prefill`, and the rest `decode`.
  uint32_t prefill_workers = 0;
  uint32_t nodes = 16;
  uint32_t kv_tokens = 307'328;
  uint32_t host_tokens = 1'000'000;
  uint32_t context_tokens = 262'144;
  uint32_t block_tokens = 64;
  uint32_t kv_bytes_per_token = 262'144;
  uint32_t max_sequences = 256;
  uint32_t step_tokens = 2048;
  /// How many steps that only decode may be simulated as one.
  uint32_t merged_steps = 16;

  double step_ms = 0;
  double least_step_ms = 12.6;
  double prompt_token_us = 65.6;
  double prompt_attention_ns = 2.1;
  double decode_token_us = 0;
  double decode_attention_ns = 50;

  /// A call's way through HTTP and the tokenizer, which takes none of a worker's time.
  double gateway_ms = 0;
  double gateway_token_us = 0;

  double host_gb_per_s = 50;
  double network_gb_per_s = 25;
  double link_delay_us = 50;

  /// If set, a scaler keeps between so many and `workers`.
  std::optional<uint32_t> min_workers;
  /// From its order to a worker's joining.
  double cold_start_s = 90;
  /// All but its sizes and names.
  ScalingConfig scaling;
};

}  // namespace reprise::sim
