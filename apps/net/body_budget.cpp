#include "apps/net/body_budget.hpp"

#include "apps/net/tuning.hpp"

namespace reprise {

bool BodyBudget::Claim::grow_to(size_t bytes) {
  if (bytes <= bytes_) return true;
  if (!budget_->take(tenant_, bytes - bytes_)) return false;
  bytes_ = bytes;
  return true;
}

bool BodyBudget::take(uint64_t tenant, size_t bytes) {
  const std::scoped_lock lock(mutex_);
  if (total_bytes_ + bytes > capacity_bytes_) return false;
  const size_t left_bytes = capacity_bytes_ - total_bytes_ - bytes;
  const auto found = bytes_by_tenant_.find(tenant);
  const size_t held_bytes = bytes + (found == bytes_by_tenant_.end() ? 0 : found->second);
  if (tenant != 0 && held_bytes > tuning::http_pending_body_ratio * left_bytes) return false;
  total_bytes_ += bytes;
  bytes_by_tenant_[tenant] = held_bytes;
  return true;
}

void BodyBudget::release(uint64_t tenant, size_t bytes) {
  if (bytes == 0) return;
  const std::scoped_lock lock(mutex_);
  total_bytes_ -= bytes;
  const auto found = bytes_by_tenant_.find(tenant);
  found->second -= bytes;
  if (found->second == 0) bytes_by_tenant_.erase(found);
}

}  // namespace reprise
