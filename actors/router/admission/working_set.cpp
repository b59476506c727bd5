#include "actors/router/admission/working_set.hpp"

#include <utility>

#include "actors/kv/tuning.hpp"
#include "actors/router/tuning.hpp"

namespace reprise {

std::optional<WorkingSet::Placement> WorkingSet::last_placement(const Address& session) const {
  const auto found = sessions_.find(session);
  if (found == sessions_.end()) return std::nullopt;
  return Placement{found->second.worker, found->second.shared_tokens};
}

bool WorkingSet::has_room(uint64_t tenant, uint32_t tokens, uint64_t capacity_tokens) const {
  // Sessions grow, and some blocks are in two places.
  const double usable = 0.8 * static_cast<double>(capacity_tokens);
  const auto own = tenants_.find(tenant);
  if (own == tenants_.end() || static_cast<double>(tokens_ + tokens) <= usable) return true;
  double weights = 0;
  for (const auto& [id, each] : tenants_) weights += each.weight;
  return static_cast<double>(own->second.tokens + tokens) <= usable * own->second.weight / weights;
}

bool WorkingSet::try_to_admit(const Address& session, const Flow& flow, uint32_t tokens, uint32_t new_tokens,
                              uint64_t capacity_tokens) {
  if (!has_run(session)) return has_room(flow.tenant, new_tokens, capacity_tokens);
  if (!is_member(session) && !has_room(flow.tenant, sessions_.at(session).size_at(tokens), capacity_tokens))
    return false;
  keep(session, tokens);
  return true;
}

void WorkingSet::keep(const Address& session, uint32_t tokens) {
  if (const auto found = sessions_.find(session); found != sessions_.end())
    resize(found->second, found->second.size_at(tokens));
}

void WorkingSet::begin_job(const Address& session, const Flow& flow, const Address& worker,
                           uint32_t cached_tokens) {
  Session& known = sessions_.try_emplace(session, flow, cached_tokens).first->second;
  known.worker = worker;
  ++known.jobs;
  ++known.open_jobs;
}

void WorkingSet::end_job(const Address& session, Time now) {
  const auto found = sessions_.find(session);
  if (found == sessions_.end() || found->second.open_jobs == 0) return;
  --found->second.open_jobs;
  found->second.idle_since = now;
}

void WorkingSet::forget(const Address& session) {
  if (const auto gone = sessions_.extract(session)) resize(gone.mapped(), 0);
}

std::map<Address, uint32_t> WorkingSet::sweep(Time now) {
  std::map<Address, uint32_t> by_worker;
  for (auto entry = sessions_.begin(); entry != sessions_.end();) {
    Session& session = entry->second;
    const Duration idle_for = session.open_jobs > 0 ? Duration() : now - session.idle_since;
    if (idle_for < (session.jobs == 1 ? tuning::first_idle_timeout : tuning::later_idle_timeout)) {
      ++by_worker[session.worker];
    } else {
      resize(session, 0);
    }
    entry = idle_for < tuning::agent_retention ? std::next(entry) : sessions_.erase(entry);
  }
  return by_worker;
}

void WorkingSet::resize(Session& session, uint32_t own_tokens) {
  const uint32_t before = std::exchange(session.own_tokens, own_tokens);
  if (before == own_tokens) return;
  Tenant& tenant = tenants_[session.flow.tenant];
  tenant = {session.flow.tenant_weight(), tenant.tokens - before + own_tokens};
  tokens_ = tokens_ - before + own_tokens;
  if (tenant.tokens == 0) tenants_.erase(session.flow.tenant);
}

}  // namespace reprise
