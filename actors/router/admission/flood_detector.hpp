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
    if (last_ && last_->program != program_of(flow)) before_ = last_;
    last_ = {program_of(flow), now};
  }

  void prompt_began(const Flow& flow) { prompts_.insert(program_of(flow)); }
  void prompt_ended(const Flow& flow) { prompts_.erase(prompts_.find(program_of(flow))); }

  /// False for a flow with no prefill in progress, so none starves. A flood's own first calls may be classed
  /// as interactive, and do not count as traffic to protect.
  bool is_in_the_way(const Flow& flow, uint32_t its_calls, Time now) const {
    const std::optional<InteractiveCall>& person =
        last_ && last_->program == program_of(flow) ? before_ : last_;
    return flow.call_class != CallClass::interactive && its_calls >= tuning::calls_of_one_person && person &&
           now - person->at < tuning::person_about && prompts_.contains(program_of(flow));
  }

 private:
  struct InteractiveCall {
    ProgramId program;
    Time at;
  };

  /// The last `interactive` call, and the last of any other flow.
  std::optional<InteractiveCall> last_;
  std::optional<InteractiveCall> before_;
  std::multiset<ProgramId> prompts_;
};

}  // namespace reprise
