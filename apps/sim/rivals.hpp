#pragma once

#include <array>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "schema/load.hpp"

/// Models of other routers' policies. Each uses only the signals that the real router has.
namespace reprise::sim {

inline constexpr std::array<std::string_view, 8> rival_names{
    "round_robin", "random", "session", "sglang", "dynamo", "llm_d", "llm_d_approximate", "lmetric"};

struct RivalCall {
  /// Names a session with its sub-agents, as a client's header does.
  uint64_t flow = 0;
  uint32_t tokens = 0;
  std::span<const BlockKey> keys;
  uint32_t block_tokens = 0;
};

struct RivalWorker {
  /// From KV events: the call's tokens that it has.
  ByTier<uint32_t> cached;
  /// From the router's own counts: the calls in flight, their prompt tokens, and the uncached tokens of those
  /// that have no first token yet.
  uint32_t calls = 0;
  uint64_t prompt_tokens = 0;
  uint64_t unprefilled_tokens = 0;
  /// The engine's last load report, and its pending prefill tokens plus those sent to it since.
  Load reported;
  uint64_t queued_tokens = 0;
  /// From the last scrape of its metrics.
  uint32_t scraped_queue = 0;
  double scraped_kv_use = 0;
};

/// The routing policy of another project.
class Rival {
 public:
  virtual ~Rival() = default;

  /// A cost for each worker. The lowest wins, with ties broken at random. Worker indices are stable.
  virtual std::vector<double> costs(const RivalCall& call, std::span<const RivalWorker> workers) = 0;
  virtual void on_sent(const RivalCall& /*call*/, size_t /*worker*/) {}
};

/// `name` is one of `rival_names`.
std::unique_ptr<Rival> make_rival(std::string_view name);

}  // namespace reprise::sim
