#pragma once

#include "actors/worker/scheduler/batch_scheduler.hpp"
#include "actors/worker/transfer/exporter.hpp"

namespace reprise {

/// Drains a worker. Its jobs go back to their sessions, which resume them on peers with the blocks from here;
/// one that no peer could take runs to its end. Then its blocks are handed off to peers and shards.
class Drainer {
 public:
  Drainer(WorkerActor& actor, Storage& storage, BatchScheduler& batch, Exporter& exporter)
      : actor_(actor), storage_(storage), batch_(batch), exporter_(exporter) {}

  /// Answers the message being handled, when all is done.
  void begin();
  bool has_begun() const { return question_.has_value(); }
  /// The jobs that are to move to peers now.
  std::vector<const Job*> leavers() const;
  /// Delays the end of the drain: a peer has fetched blocks, and may fetch more.
  void stir() { stirred_ = actor_.now(); }

 private:
  /// Asks some of the model's other workers for their load, and then advances the drain.
  void look_for_peers();
  std::vector<Address> choose_peers() const;
  void go_on();
  void await_jobs(Time next_enquiry);
  void bequeath();
  void await_quiet();

  WorkerActor& actor_;
  Storage& storage_;
  BatchScheduler& batch_;
  Exporter& exporter_;
  std::optional<Message> question_;
  /// The peers that are serving.
  std::map<Address, Load> peers_;
  size_t unanswered_ = 0;
  Time stirred_;
};

}  // namespace reprise
