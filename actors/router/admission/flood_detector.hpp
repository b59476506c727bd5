#pragma once

#include <optional>
#include <set>

#include "actors/router/admission/flow_history.hpp"
#include "actors/router/tuning.hpp"
#include "actors/tuning.hpp"
#include "schema/time.hpp"

namespace reprise {

/// Detects a flood: a flow with many calls in flight, whose next prompt would delay another flow's
/// interactive requests.
class FloodDetector {
 public:
  void arrived(const Flow& flow, Time now) {
    if (flow.call_class != CallClass::interactive) return;
    if (last_ && last_->flow != flow_key(flow)) before_ = last_;
    last_ = {flow_key(flow), now};
  }

  void prefill_began(const Flow& flow) { prefills_.insert(flow_key(flow)); }
  void prefill_ended(const Flow& flow) { prefills_.erase(prefills_.find(flow_key(flow))); }

  /// False for a flow with no prefill in progress, so none starves. A flood's own first calls may be classed
  /// as interactive, and do not count as traffic to protect.
  bool is_flooding(const Flow& flow, uint32_t its_calls, Time now) const {
    const std::optional<InteractiveCall>& interactive =
        last_ && last_->flow == flow_key(flow) ? before_ : last_;
    return flow.call_class != CallClass::interactive && its_calls >= tuning::max_interactive_calls &&
           interactive && now - interactive->at < tuning::interactive_window &&
           prefills_.contains(flow_key(flow));
  }

 private:
  struct InteractiveCall {
    FlowKey flow;
    Time at;
  };

  /// The last `interactive` call, and the last of any other flow.
  std::optional<InteractiveCall> last_;
  std::optional<InteractiveCall> before_;
  std::multiset<FlowKey> prefills_;
};

}  // namespace reprise
