#pragma once

#include <list>
#include <map>

#include "actors/router/tuning.hpp"
#include "schema/ids.hpp"

namespace reprise {

/// Identifies a flow across call classes: its tenant and its id.
using ProgramId = std::pair<uint64_t, uint64_t>;

inline ProgramId program_of(const Flow& flow) {
  return {flow.tenant, flow.id};
}

/// Tracks each flow's calls in flight and the device time that it has had. Idle flows are kept in an LRU
/// list.
class FlowHistory {
 public:
  uint32_t calls(const Flow& flow) const { return find(flow).calls; }
  double service_s(const Flow& flow) const { return find(flow).service_s; }
  uint32_t active_count() const { return static_cast<uint32_t>(programs_.size() - idle_.size()); }
  uint32_t idle_count() const { return static_cast<uint32_t>(idle_.size()); }

  void begin_call(const Flow& flow) {
    const auto [found, is_new] = programs_.try_emplace(program_of(flow));
    if (found->second.calls++ == 0 && !is_new) idle_.erase(found->second.place);
  }

  void serve(const Flow& flow, double seconds) {
    if (const auto found = programs_.find(program_of(flow)); found != programs_.end())
      found->second.service_s += seconds;
  }

  void end_call(const Flow& flow) {
    Program& program = programs_.at(program_of(flow));
    if (--program.calls > 0) return;
    program.place = idle_.insert(idle_.end(), program_of(flow));
    if (idle_.size() <= tuning::remembered_programs) return;
    programs_.erase(idle_.front());
    idle_.pop_front();
  }

 private:
  struct Program {
    uint32_t calls = 0;
    double service_s = 0;
    /// Valid while it has no calls.
    std::list<ProgramId>::iterator place;
  };

  Program find(const Flow& flow) const {
    const auto found = programs_.find(program_of(flow));
    return found == programs_.end() ? Program{} : found->second;
  }

  std::map<ProgramId, Program> programs_;
  /// Least recently used first.
  std::list<ProgramId> idle_;
};

}  // namespace reprise
