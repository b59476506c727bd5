// An actor's mailbox under a flood: how long a quiet flow waits, and what a million flows leave behind.

#include <fmt/format.h>
#include <malloc.h>

#include <algorithm>
#include <atomic>
#include <iostream>
#include <thread>

#include "actors/runtime/runtime.hpp"
#include "schema/job.capnp.h"

namespace reprise {
namespace {

using Clock = std::chrono::steady_clock;
constexpr uint64_t quiet_flow = 0;

struct SinkState {
  std::atomic<uint64_t> handled = 0;
  std::atomic<Clock::time_point> quiet_handled;
  /// While it is set, the actor stops in its next message, and the rest pile up.
  std::atomic<bool> is_held = false;
};

class Sink : public Actor {
 public:
  explicit Sink(SinkState& state) : state_(state) {}

 private:
  void start() override { on(&Sink::on_message); }

  void on_message(wire::Credit::Reader /*credit*/) {
    state_.is_held.wait(true);
    if (message().flow.id == quiet_flow) state_.quiet_handled = Clock::now();
    ++state_.handled;
  }

  SinkState& state_;
};

/// Sends messages to a `Sink` on a runtime of its own.
class Flooder {
 public:
  /// The latency of a quiet flow's message, while the actor works through a backlog.
  double quiet_wait_us(uint64_t backlog) {
    constexpr uint64_t head_start = 1000;
    const uint64_t before = sent_;
    state_.is_held = true;
    for (uint64_t count = 0; count < backlog + 2 * head_start; ++count) send({.id = 1});
    state_.is_held = false;
    state_.is_held.notify_all();
    await(before + head_start);
    const Clock::time_point start = Clock::now();
    send({.id = quiet_flow});
    await(sent_);
    return std::chrono::duration<double, std::micro>(state_.quiet_handled.load() - start).count();
  }

  /// Each message is of a flow that has not been seen before, spread over `tenants`.
  void send_distinct_flows(uint64_t flows, uint64_t tenants) {
    constexpr uint64_t max_waiting = 10'000;
    for (uint64_t count = 0; count < flows; ++count) {
      send({.tenant = sent_ % tenants, .id = sent_ + 2});
      if (count % max_waiting == 0) await(sent_);
    }
    await(sent_);
  }

 private:
  void send(const Flow& flow) {
    Message message = Message::of<wire::Credit>();
    message.lane = Lane::data;
    message.flow = flow;
    runtime_.send(sink_, std::move(message));
    ++sent_;
  }

  void await(uint64_t handled) const {
    while (state_.handled < handled) std::this_thread::yield();
  }

  SinkState state_;
  Scheduler scheduler_{1};
  Runtime runtime_{scheduler_, 1};
  Address sink_ = runtime_.spawn(std::make_unique<Sink>(state_));
  uint64_t sent_ = 0;
};

void measure() {
  Flooder flooder;
  std::vector<double> waits_us(41);
  std::ranges::generate(waits_us, [&] { return flooder.quiet_wait_us(100'000); });
  std::ranges::sort(waits_us);
  fmt::println("a quiet flow behind 100,000 messages: median {:.1f} us, longest {:.1f} us",
               waits_us[waits_us.size() / 2], waits_us.back());

  for (const uint64_t tenants : {1, 100}) {
    for (const int millions : {1, 2}) {
      flooder.send_distinct_flows(1'000'000, tenants);
      fmt::println("{} tenants, {} million flows: {} kB of heap in use", tenants, millions,
                   mallinfo2().uordblks / 1000);
    }
  }
}

}  // namespace
}  // namespace reprise

int main() try { reprise::measure(); } catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
