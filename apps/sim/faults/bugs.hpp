#pragma once

#include <array>
#include <string_view>

#include "apps/sim/faults/tap.hpp"
#include "gpu/engine.hpp"

namespace reprise::sim::faults {

/// Known bugs, injected from outside the actors to show that the checks would catch them.
enum class Bug : uint8_t {
  none,
  /// A worker never sends a job's last tokens.
  lost_end,
  /// A session reports a call's end twice.
  repeated_end,
  /// A job is resumed from a history in which one token is repeated and the next is lost.
  repeated_token,
  /// A block is damaged after its checksum has been checked.
  wrong_page,
  /// A worker refuses a resumed job as invalid.
  refused_resume,
  /// The engine never finishes copying a page to the host, so the page stays pinned.
  stuck_copy,
  /// A node never frees bulk memory.
  kept_bulk,
  /// A session does not tell a worker or a router that a job is cancelled.
  lost_cancel,
  /// A worker does not tell routers that a job has ended.
  lost_report,
  /// A worker or shard does not publish its evictions.
  hidden_eviction,
  /// An idle worker or shard sends no heartbeat, so the loss of its last block event goes unnoticed.
  no_beat,
  /// A node does not announce its actors again when a link comes back.
  mute_relink,
  /// A routing policy throws when it sees a job's second attempt.
  throwing_policy,
};

constexpr auto names_of(Bug /*kind*/) {
  return std::to_array<std::string_view>({"", "lost_end", "repeated_end", "repeated_token", "wrong_page",
                                          "refused_resume", "stuck_copy", "kept_bulk", "lost_cancel",
                                          "lost_report", "hidden_eviction", "no_beat", "mute_relink",
                                          "throwing_policy"});
}

/// Each injects `bug` if it belongs to that component.
std::unique_ptr<Tap> make_buggy_tap(Bug bug);
std::unique_ptr<Engine> make_buggy_engine(Bug bug, std::unique_ptr<Engine> inner);

}  // namespace reprise::sim::faults
