#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

namespace reprise {

/// The bytes that the bodies of one kind may take together, such as the requests under way. It is for any
/// thread.
class BodyBudget {
 public:
  explicit BodyBudget(size_t capacity_bytes) : capacity_bytes_(capacity_bytes) {}

  /// One body's part, for as long as this lives.
  class Claim {
   public:
    /// Tenant 0, the cluster's own, has no rivals and may take everything.
    Claim(std::shared_ptr<BodyBudget> budget, uint64_t tenant)
        : budget_(std::move(budget)), tenant_(tenant) {}
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;
    ~Claim() { budget_->give_back(tenant_, bytes_); }

    /// Says whether there was room. If not, the claim is as it was.
    bool grow_to(size_t bytes);
    bool is_on(const BodyBudget& budget, uint64_t tenant) const {
      return budget_.get() == &budget && tenant_ == tenant;
    }

   private:
    std::shared_ptr<BodyBudget> budget_;
    uint64_t tenant_;
    size_t bytes_ = 0;
  };

 private:
  bool take(uint64_t tenant, size_t bytes);
  void give_back(uint64_t tenant, size_t bytes);

  size_t capacity_bytes_;
  std::mutex mutex_;
  size_t total_bytes_ = 0;
  std::map<uint64_t, size_t> bytes_by_tenant_;
};

}  // namespace reprise
