#include "actors/session/attempt_machine.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

namespace reprise {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

/// Finishes after `length` outputs, and retries once whatever may succeed elsewhere.
class CountingBackend : public Backend {
 public:
  explicit CountingBackend(uint32_t length) : length_(length) {}

  uint32_t choices() const override { return 1; }
  uint32_t position(uint32_t /*choice*/) const override { return position_; }
  bool is_finished(uint32_t /*choice*/) const override { return position_ == length_; }
  JobRequest request(uint32_t /*choice*/) override { return {}; }

  Result<std::vector<Delta>> accept(WorkerOutput /*output*/, Time /*now*/) override {
    ++position_;
    return std::vector<Delta>(1);
  }

  Result<Duration> retry(const AttemptFailure& failure, std::span<const Address> /*workers*/) override {
    if (failure.id.attempt > 0 || failure.cause.remedy() != Remedy::retry_elsewhere)
      return std::unexpected(failure.cause);
    return Duration();
  }

  bool should_compare_with_related() const override { return false; }
  Usage usage(const std::optional<ReusablePrefix>& /*related*/) const override { return {}; }
  std::optional<Usage> partial_usage(Time /*now*/) const override {
    return position_ > 0 ? std::optional(Usage()) : std::nullopt;
  }

 private:
  uint32_t length_;
  uint32_t position_ = 0;
};

/// Writes down each effect in words.
class Attempts : public testing::Test, AttemptMachine::Effects {
 protected:
  static constexpr CallId call{7};
  static constexpr AttemptId first{call, 0, 0};
  static constexpr AttemptId second{call, 0, 1};
  static constexpr Address caller{NodeId{1}, 1};
  static constexpr Address router{NodeId{1}, 2};
  static constexpr Address worker{NodeId{1}, 3};

  void submit(uint32_t length) {
    machine.submit(call, {std::make_unique<CountingBackend>(length), caller}, {});
  }
  void output(const AttemptId& id, uint32_t position, Finish finish = Finish::none) {
    machine.on_output(worker, {{.id = id, .position = position, .finish = finish}}, {});
  }
  std::vector<std::string> take() { return std::exchange(effects_, {}); }

  bool has_router = true;
  PreviousCall previous_call;
  AttemptMachine machine{*this, previous_call};

 private:
  std::optional<Address> find_router() const override {
    return has_router ? std::optional(router) : std::nullopt;
  }
  std::vector<Address> live_workers() const override { return {worker}; }
  bool is_local(const Address& /*peer*/) const override { return true; }
  void watch_peer(const Address& /*peer*/) override {}
  void route_later(const AttemptId& id, Time /*since*/, Duration /*delay*/) override {
    effects_.push_back(fmt::format("route {} later", id.attempt));
  }
  void send_job(const Address& /*router*/, const JobRequest& request) override {
    effects_.push_back(fmt::format("job {}", request.job.id.attempt));
  }
  void send_credit(const Address& /*worker*/, const AttemptId& /*id*/, uint32_t /*credit*/,
                   const Flow& /*flow*/) override {
    effects_.emplace_back("credit");
  }
  void send_cancel(const Address& holder, const AttemptId& id) override {
    effects_.push_back(
        fmt::format("cancel {} at the {}", id.attempt, holder == router ? "router" : "worker"));
  }
  void request_previous_call(const Address& /*related*/, CallId /*id*/, const Flow& /*flow*/) override {}
  void send_delta(const Address& /*caller*/, CallId /*id*/, const Delta& /*delta*/,
                  const Flow& /*flow*/) override {
    effects_.emplace_back("delta");
  }
  void send_partial_usage(const Address& /*caller*/, CallId /*id*/, const Usage& /*usage*/) override {
    effects_.emplace_back("partial usage");
  }
  void send_end(const Address& /*caller*/, CallId /*id*/, const Result<Usage>& outcome,
                const Flow& /*flow*/) override {
    effects_.push_back(outcome ? "done" : outcome.error().code());
  }

  std::vector<std::string> effects_;
};

TEST_F(Attempts, AReplyThatOvertakesTheRoutersAnswerNeedsNoCancel) {
  submit(1);
  output(first, 0, Finish::stop);
  machine.on_routed(first, worker, {});
  EXPECT_THAT(take(), ElementsAre("job 0", "delta", "done"));
}

TEST_F(Attempts, AReplyThatEndsBeforeItsWorkerKnowsIsCancelled) {
  submit(1);
  output(first, 0);
  EXPECT_THAT(take(), ElementsAre("job 0", "delta", "cancel 0 at the worker", "done"));
}

TEST_F(Attempts, ALostWorkerStartsANewAttemptAndTheOldOneIsStale) {
  submit(2);
  output(first, 0);
  take();
  machine.on_down(worker, {});
  machine.route(second, {}, {});
  EXPECT_THAT(take(), ElementsAre("cancel 0 at the worker", "route 1 later", "job 1"));
  output(first, 1);
  output(second, 1, Finish::stop);
  EXPECT_THAT(take(), ElementsAre("cancel 0 at the worker", "delta", "done"));
}

TEST_F(Attempts, OutputAfterAGapIsNotDelivered) {
  submit(3);
  output(first, 1);
  EXPECT_THAT(take(), ElementsAre("job 0", "cancel 0 at the worker", "route 1 later"));
}

TEST_F(Attempts, OnlyALostRouterIsRetried) {
  submit(1);
  machine.on_routed(first, std::unexpected(Error::unavailable("lost")), {});
  machine.route(second, {}, {});
  machine.on_routed(second, std::unexpected(Error::overloaded("full")), {});
  EXPECT_THAT(take(), ElementsAre("job 0", "cancel 0 at the router", "route 1 later", "job 1", "overloaded",
                                  "cancel 1 at the router"));
  submit(1);
  machine.on_routed(first, std::unexpected(Error(ErrorKind::no_worker, "none")), {});
  EXPECT_THAT(take(), ElementsAre("job 0", "no_worker", "cancel 0 at the router"));
}

TEST_F(Attempts, ACallWaitsForARouterOnlySoLong) {
  has_router = false;
  submit(1);
  machine.route(first, {}, Time() + limits::wait_for_member);
  EXPECT_THAT(take(), ElementsAre("route 0 later", "no_router"));
}

TEST_F(Attempts, AnAbandonedCallIsChargedAndCancelled) {
  submit(2);
  output(first, 0);
  take();
  machine.abandon(call, {});
  EXPECT_THAT(take(), ElementsAre("partial usage", "cancel 0 at the worker"));
  machine.on_down(worker, {});
  EXPECT_THAT(take(), IsEmpty());
}

}  // namespace
}  // namespace reprise
