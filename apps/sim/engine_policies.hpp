#pragma once

#include "actors/upstream/proxy/concurrency_limit.hpp"
#include "actors/upstream/proxy/upstream_load.hpp"
#include "actors/worker/scheduler/scheduling_policy.hpp"

namespace reprise::sim {

/// vLLM's default scheduling policy: decoding first, and then prompts in the order of their arrival.
class FcfsPolicy : public SchedulingPolicy {
 public:
  bool protects_interactive() const override { return false; }
  void order(std::vector<ReadySequence>& /*ready*/, bool /*is_timed*/) override {}
  void charge(std::span<const ScheduledSequence> /*shares*/, Duration /*elapsed*/) override {}
  void amend_load(Load& load) override { load.capabilities.interleaved_prefill = false; }
};

/// Makes a simulated worker stand for vLLM behind an upstream worker. It reports what a real upstream does,
/// and finds its concurrency limit in the same way, so the router takes the same branches.
class UpstreamPolicy : public FcfsPolicy {
 public:
  void charge(std::span<const ScheduledSequence> /*shares*/, Duration elapsed) override {
    since_poll_ += elapsed;
  }

  void amend_load(Load& load) override {
    limit_.note_open(load.sequences);
    if (since_poll_ >= tuning::upstream_tick * (limit_.was_reached() ? 1 : tuning::ticks_between_polls)) {
      limit_.observe(load.waiting_sequences, load.sequences);
      since_poll_ = {};
    }
    load.max_sequences = limit_.calls();
    fill_upstream_load(load);
  }

 private:
  ConcurrencyLimit limit_{0};
  Duration since_poll_{};
};

}  // namespace reprise::sim
