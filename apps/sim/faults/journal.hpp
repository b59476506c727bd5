#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "schema/time.hpp"

namespace reprise::sim::faults {

/// What a trial does to its cluster. docs/internals/faults.md describes the values of these three enums.
enum class Fault : uint8_t {
  kill,
  actor_crash,
  freeze,
  isolation,
  cut_link,
  delay,
  malformed_packet,
  lost_event,
  damage_in_transit,
  damage_in_ram,
  damage_on_disk,
  stalled_disk,
  full_disk,
};

constexpr auto names_of(Fault /*kind*/) {
  return std::to_array<std::string_view>({"kill", "actor_crash", "freeze", "isolation", "cut_link", "delay",
                                          "malformed_packet", "lost_event", "damage_in_transit",
                                          "damage_in_ram", "damage_on_disk", "stalled_disk", "full_disk"});
}

/// What the cluster does about it.
enum class Recovery : uint8_t {
  relink,
  retry_before_first_token,
  resume_in_mid_reply,
  router_failover,
  lost_job_reported,
  refusal_in_outage,
  snapshot_after_gap,
  snapshot_after_last_event,
  worker_refused_block,
  shard_dropped_block,
  fetch_from_next_source,
  restore_from_host,
  restore_from_peer,
  restore_from_shard,
  restore_from_disk,
  disk_reload,
  failed_write,
  preemption,
  pause_for_reader,
  wrong_guess,
  prompt_taken_back,
};

constexpr auto names_of(Recovery /*kind*/) {
  return std::to_array<std::string_view>({"relink",
                                          "retry_before_first_token",
                                          "resume_in_mid_reply",
                                          "router_failover",
                                          "lost_job_reported",
                                          "refusal_in_outage",
                                          "snapshot_after_gap",
                                          "snapshot_after_last_event",
                                          "worker_refused_block",
                                          "shard_dropped_block",
                                          "fetch_from_next_source",
                                          "restore_from_host",
                                          "restore_from_peer",
                                          "restore_from_shard",
                                          "restore_from_disk",
                                          "disk_reload",
                                          "failed_write",
                                          "preemption",
                                          "pause_for_reader",
                                          "wrong_guess",
                                          "prompt_taken_back"});
}

/// What must hold all the same.
enum class Promise : uint8_t {
  ends_once,
  same_output,
  no_needless_error,
  no_block_leak,
  no_job_leak,
  index_converges,
  service_resumes,
  no_actor_fails,
};

constexpr auto names_of(Promise /*kind*/) {
  return std::to_array<std::string_view>({"ends_once", "same_output", "no_needless_error", "no_block_leak",
                                          "no_job_leak", "index_converges", "service_resumes",
                                          "no_actor_fails"});
}

template <class Kind>
constexpr std::string_view name_of(Kind kind) {
  return names_of(kind).at(std::to_underlying(kind));
}

/// A count for each value of one of the enums above.
template <class Kind>
struct Counts {
  uint64_t& operator[](Kind kind) { return values.at(std::to_underlying(kind)); }

  Counts& operator+=(const Counts& other) {
    for (size_t index = 0; index < values.size(); ++index) values[index] += other.values[index];
    return *this;
  }

  std::array<uint64_t, names_of(Kind{}).size()> values{};
};

/// What happened in one trial.
struct Journal {
  struct Entry {
    /// On the virtual clock, which starts at zero.
    Time at;
    std::string text;
  };

  void note(Time at, std::string text) { timeline.push_back({at, std::move(text)}); }

  /// Only a promise's first breach is written down, since the rest tend to follow from it.
  void breach(Time at, Promise promise, const std::string& how) {
    if (std::exchange(broken[promise], 1) == 0)
      note(at, "BROKEN " + std::string(name_of(promise)) + ": " + how);
  }

  bool is_clean() const { return broken.values == Counts<Promise>().values; }

  std::vector<Entry> timeline;
  Counts<Fault> faults;
  Counts<Recovery> recoveries;
  Counts<Promise> broken;
  uint64_t calls = 0;
  /// From the end of the last fault to the end of a new call.
  Duration resumption{};
};

}  // namespace reprise::sim::faults
