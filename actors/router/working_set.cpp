#include "actors/router/working_set.hpp"

#include <algorithm>
#include <utility>

#include "schema/limits.hpp"

namespace reprise {

bool WorkingSet::has_room(const Flow& flow, uint32_t tokens, uint64_t capacity_tokens) const {
  // Sessions grow, and some blocks are in two places.
  const double usable = 0.8 * static_cast<double>(capacity_tokens);
  const auto own = tenants_.find(flow.tenant);
  if (own == tenants_.end() || static_cast<double>(tokens_ + tokens) <= usable) return true;
  double weights = 0;
  for (const auto& [id, tenant] : tenants_) weights += tenant.weight;
  return static_cast<double>(own->second.tokens + tokens) <= usable * own->second.weight / weights;
}

void WorkingSet::admit(const Address& session, const Flow& flow, uint32_t tokens, uint32_t shared_tokens,
                       Time now) {
  const auto [entry, is_new] =
      sessions_.try_emplace(session, Session{.flow = flow, .shared_tokens = shared_tokens, .paused = now});
  if (is_new) resize(entry->second, tokens - shared_tokens);
}

void WorkingSet::begin_job(const Address& session, const Address& worker, uint32_t tokens, bool will_return) {
  Session& known = sessions_.at(session);
  known.worker = worker;
  ++known.jobs;
  ++known.open_jobs;
  resize(known, will_return ? tokens - std::min(tokens, known.shared_tokens) : 0);
}

void WorkingSet::end_job(const Address& session, Time now) {
  const auto found = sessions_.find(session);
  if (found == sessions_.end() || found->second.open_jobs == 0) return;
  --found->second.open_jobs;
  found->second.paused = now;
}

void WorkingSet::forget(const Address& session) {
  if (const auto gone = sessions_.extract(session)) resize(gone.mapped(), 0);
}

std::map<Address, uint32_t> WorkingSet::sweep(Time now) {
  std::map<Address, uint32_t> by_worker;
  for (auto entry = sessions_.begin(); entry != sessions_.end();) {
    Session& session = entry->second;
    const Duration away = session.open_jobs > 0 ? Duration() : now - session.paused;
    if (away < (session.jobs == 1 ? limits::first_pause : limits::later_pause)) {
      ++by_worker[session.worker];
    } else {
      resize(session, 0);
    }
    entry = away < limits::agent_retention ? std::next(entry) : sessions_.erase(entry);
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
