#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "schema/ids.hpp"
#include "schema/tier.hpp"
#include "schema/time.hpp"

namespace reprise {

struct Source {
  Address holder;
  /// Where the block is expected to be. A shard's RAM and its disk are asked apart, so neither waits for the
  /// other.
  Tier tier = Tier::peer;

  auto operator<=>(const Source&) const = default;
};

/// Plans one sequence's fetches from other actors: which run to ask of which source, which to try when a
/// source fails, and how long the sequence should wait rather than recompute.
class FetchPlan {
 public:
  struct Run {
    Source source;
    std::vector<uint32_t> blocks;
  };

  FetchPlan(size_t run_blocks, Time now) : run_blocks_(run_blocks), started_(now), last_arrival_(now) {}

  /// Blocks are added in order. `sources` are tried in turn, and `recompute` is what getting this one saves.
  void add_block(uint32_t block, std::vector<Source> sources, Seconds recompute);
  /// Blocks before this one are needed no more.
  void forget_before(uint32_t block);
  bool finished() const { return wants_.empty(); }
  std::vector<uint32_t> wanted() const;

  /// From a source that `has_room` for another.
  std::optional<Run> next_run(const std::function<bool(const Source&)>& has_room);
  /// The source was too busy, and is to be asked again.
  void put_back(const Run& run);
  /// Those of a run's blocks that did not arrive go to their next sources. Returns those that have none left.
  std::vector<uint32_t> on_reply(const Run& run, std::span<const uint32_t> arrived, Time now);
  /// How long the source has spent on its oldest run, which excludes the time behind runs before it.
  Duration busy_time(const Source& source, Time asked, Time now);

  /// Until when waiting beats recomputing, give or take a small allowance.
  Time deadline() const;
  /// Asks each block's next source as well, and returns whether to extend the deadline once.
  bool hedge(Time now);

 private:
  struct PendingBlock {
    std::vector<Source> sources;
    Seconds recompute{};
    /// The sources before this one have been asked, or are about to be.
    size_t tried = 0;
    /// How many of them have not answered.
    size_t unanswered = 0;
  };

  struct SourceQueue {
    std::deque<uint32_t> blocks;
    size_t runs_in_flight = 0;
    Time last_answer;
  };

  bool try_next_source(uint32_t block, PendingBlock& add_block);
  void erase(std::map<uint32_t, PendingBlock>::iterator add_block);

  size_t run_blocks_;
  std::map<uint32_t, PendingBlock> wants_;
  std::map<Source, SourceQueue> queues_;
  Time started_;
  Time last_arrival_;
  /// The recompute time that has been saved, and that still could be.
  Seconds saved_{};
  Seconds remaining_{};
  bool needs_disk_ = false;
  bool has_hedged_ = false;
};

}  // namespace reprise
