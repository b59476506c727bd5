#pragma once

#include <list>
#include <map>

#include "actors/router/tuning.hpp"
#include "schema/ids.hpp"

namespace reprise {

/// Identifies a flow across call classes: its tenant and its id.
using FlowKey = std::pair<uint64_t, uint64_t>;

inline FlowKey flow_key(const Flow& flow) {
  return {flow.tenant, flow.id};
}

/// Tracks each flow's calls in flight and the device time that it has had. Idle flows are kept in an LRU
/// list.
class FlowHistory {
 public:
  uint32_t calls(const Flow& flow) const { return find(flow).calls; }
  double service_s(const Flow& flow) const { return find(flow).service_s; }
  uint32_t active_count() const { return static_cast<uint32_t>(flows_.size() - idle_.size()); }
  uint32_t idle_count() const { return static_cast<uint32_t>(idle_.size()); }

  void begin_call(const Flow& flow) {
    const auto [found, is_new] = flows_.try_emplace(flow_key(flow));
    if (found->second.calls++ == 0 && !is_new) idle_.erase(found->second.place);
  }

  void serve(const Flow& flow, double seconds) {
    if (const auto found = flows_.find(flow_key(flow)); found != flows_.end())
      found->second.service_s += seconds;
  }

  void end_call(const Flow& flow) {
    FlowState& state = flows_.at(flow_key(flow));
    if (--state.calls > 0) return;
    state.place = idle_.insert(idle_.end(), flow_key(flow));
    if (idle_.size() <= tuning::remembered_flows) return;
    flows_.erase(idle_.front());
    idle_.pop_front();
  }

 private:
  struct FlowState {
    uint32_t calls = 0;
    double service_s = 0;
    /// Valid while it has no calls.
    std::list<FlowKey>::iterator place;
  };

  FlowState find(const Flow& flow) const {
    const auto found = flows_.find(flow_key(flow));
    return found == flows_.end() ? FlowState{} : found->second;
  }

  std::map<FlowKey, FlowState> flows_;
  /// Least recently used first.
  std::list<FlowKey> idle_;
};

}  // namespace reprise
