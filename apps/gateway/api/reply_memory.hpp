#pragma once

#include <atomic>
#include <memory>

#include "apps/net/body_budget.hpp"
#include "schema/call.hpp"

namespace reprise {

/// Counts one reply's memory against the gateway's budget: what is buffered until its end, and what its
/// client has yet to read. Each method throws an `Error` if the budget is exhausted.
class ReplyMemory {
 public:
  ReplyMemory(std::shared_ptr<BodyBudget> budget, uint64_t tenant)
      : budget_(std::move(budget)), tenant_(tenant) {}

  void keep(const Delta& delta);
  /// Counts a piece of a stream for as long as the result lives, on any thread.
  std::shared_ptr<void> hold_piece(size_t bytes);
  /// Passes the claim to whatever holds the whole reply from now on.
  std::shared_ptr<void> take_claim() { return std::move(kept_); }

 private:
  std::shared_ptr<BodyBudget> budget_;
  uint64_t tenant_;
  size_t kept_bytes_ = 0;
  std::shared_ptr<BodyBudget::Reservation> kept_;
  std::shared_ptr<std::atomic<size_t>> unwritten_bytes_ = std::make_shared<std::atomic<size_t>>();
};

}  // namespace reprise
