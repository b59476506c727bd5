#pragma once

#include "actors/worker/scheduler/batch_scheduler.hpp"
#include "actors/worker/transfer/exporter.hpp"

namespace reprise {

/// The part of a worker that winds it up. Its jobs go back to their sessions, which resume them on peers with
/// the blocks from here; one that no peer could take runs to its end. Then its blocks go to peers and shards.
class Drainer {
 public:
  Drainer(WorkerActor& actor, Storage& storage, BatchScheduler& batch, Exporter& exporter)
      : actor_(actor), storage_(storage), batch_(batch), exporter_(exporter) {}

  /// Answers the message being handled, when all is done.
  void begin();
  bool has_begun() const { return question_.has_value(); }
  /// The jobs that are to be sent away now.
  std::vector<const Job*> leavers() const;
  /// A peer has asked for blocks, and may ask for more.
  void stir() { stirred_ = actor_.now(); }

 private:
  /// Asks some of its model's other workers how they stand, and then goes on.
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
  /// Those that take jobs.
  std::map<Address, Load> peers_;
  size_t unanswered_ = 0;
  Time stirred_;
};

}  // namespace reprise
