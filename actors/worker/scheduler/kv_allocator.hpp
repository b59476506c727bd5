#pragma once

#include <map>
#include <optional>
#include <vector>

#include "actors/kv/occupancy.hpp"
#include "actors/worker/scheduler/sequence.hpp"
#include "schema/util/fair_queue.hpp"

namespace reprise {

/// A sequence has given up its pages, by ending or by being preempted.
struct PageRelease {
  AttemptId id;
  UsedBlocks blocks;
};

/// Decides which sequences hold pages.
///
/// They move in by fair turns. One that does not fit lets smaller ones pass for a while, and then no more.
/// One may push out another that holds more than its share (occupancy.hpp), and so does a pool that runs dry.
/// The loser's blocks stay cached.
class KvAllocator {
 public:
  KvAllocator(BlockPool& pool, const EngineInfo& engine, uint32_t max_sequences);

  void add(Sequence& sequence) { waiting_.push(sequence.flow(), &sequence); }
  void remove(Sequence& sequence, Date now);

  /// Moves sequences in and out, and gives them pages. Nothing moves out while a step is running. Returns
  /// those that have just got the pages for their prompts, so that blocks can be fetched into them.
  std::vector<Sequence*> arrange(bool step_is_running, Date now);
  /// A sequence that was pushed out cannot be again until it has been in a step.
  void has_run(const Sequence& sequence) { std::erase(protected_, &sequence); }

  /// Oldest first.
  const std::vector<Sequence*>& residents() const { return residents_; }
  /// The blocks of a waiting sequence that are in the pool or on their way to it, and how many pages moving
  /// in would take from those available.
  struct Outlook {
    size_t blocks_at_hand = 0;
    size_t pages = 0;
    bool must_wait = false;
  };
  Outlook outlook(const Sequence& sequence) const;

  std::vector<PageRelease> take_departures() { return std::exchange(departures_, {}); }
  uint64_t preemptions() const { return preemptions_; }

 private:
  /// Who is kept out for the sake of sequences that are earlier in fair order and have no room.
  struct Barriers {
    bool bar(const Flow& flow) const;

    /// It can have room made, or will wait no longer. It bars its class and those below.
    Sequence* insistent = nullptr;
    bool can_preempt = false;
    /// These lack only the pages that are owed to others, so they bar only their own tenants.
    std::vector<Flow> within_tenants;
  };

  void admit_waiting(bool step_is_running, Date now);
  /// Returns what moving in costs, if it has.
  std::optional<double> try_to_admit(Sequence& sequence, Barriers& barriers, Date now);
  bool fits(size_t pages) const;
  size_t pages_to_leave(const Flow& flow, Date now) const;
  std::map<uint64_t, size_t> pages_by_tenant() const;
  /// The pages that residents need and do not have yet.
  size_t lacking_pages() const;
  Sequence* who_makes_room_for(const Sequence& newcomer) const;
  Sequence* stalled_resident() const;
  std::vector<Occupant> occupants(std::span<Sequence* const> sequences) const;
  Occupant occupant(const Sequence& sequence) const;
  void preempt(Sequence& sequence, Date now);

  BlockPool& pool_;
  uint32_t pages_;
  uint32_t max_sequences_;
  /// Every sequence is in one of these two.
  FairQueue<Sequence*> waiting_;
  std::vector<Sequence*> residents_;
  /// The residents that have not had their prompts' pages yet.
  std::vector<Sequence*> newcomers_;
  std::vector<const Sequence*> protected_;
  /// When each waiting sequence was first found not to fit.
  std::map<const Sequence*, Date> passed_over_since_;
  std::vector<PageRelease> departures_;
  uint64_t preemptions_ = 0;
};

}  // namespace reprise
