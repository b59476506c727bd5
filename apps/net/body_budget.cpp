#include "apps/net/body_budget.hpp"

#include "apps/net/tuning.hpp"

namespace reprise {

bool BodyBudget::Reservation::grow_to(size_t bytes) {
  if (bytes <= bytes_) return true;
  const size_t added_bytes = bytes - bytes_;
  BodyBudget& budget = *budget_;
  const std::scoped_lock lock(budget.mutex_);
  if (budget.total_bytes_ + added_bytes > budget.capacity_bytes_) return false;
  const size_t left_bytes = budget.capacity_bytes_ - budget.total_bytes_ - added_bytes;
  const auto found = budget.bytes_by_tenant_.find(tenant_);
  const size_t held_bytes = added_bytes + (found == budget.bytes_by_tenant_.end() ? 0 : found->second);
  if (tenant_ != 0 && held_bytes > tuning::http_pending_body_ratio * left_bytes) return false;
  budget.total_bytes_ += added_bytes;
  budget.bytes_by_tenant_[tenant_] = held_bytes;
  bytes_ = bytes;
  return true;
}

BodyBudget::Reservation::~Reservation() {
  if (bytes_ == 0) return;
  const std::scoped_lock lock(budget_->mutex_);
  budget_->total_bytes_ -= bytes_;
  const auto found = budget_->bytes_by_tenant_.find(tenant_);
  found->second -= bytes_;
  if (found->second == 0) budget_->bytes_by_tenant_.erase(found);
}

}  // namespace reprise
