#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

namespace reprise {

/// A thread-safe memory budget that HTTP bodies share, such as those of the requests in flight.
class BodyBudget {
 public:
  explicit BodyBudget(size_t capacity_bytes) : capacity_bytes_(capacity_bytes) {}

  /// One body's reservation, which is released on destruction.
  class Reservation {
   public:
    /// Tenant 0, the cluster's own, may take the whole budget.
    Reservation(std::shared_ptr<BodyBudget> budget, uint64_t tenant)
        : budget_(std::move(budget)), tenant_(tenant) {}
    Reservation(const Reservation&) = delete;
    Reservation& operator=(const Reservation&) = delete;
    ~Reservation();

    /// Returns false, and changes nothing, if there is no room.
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
  size_t capacity_bytes_;
  std::mutex mutex_;
  size_t total_bytes_ = 0;
  std::map<uint64_t, size_t> bytes_by_tenant_;
};

}  // namespace reprise
