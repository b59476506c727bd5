// One end of the link benchmark, on Reprise's actors and transport. compare.py runs it.
//
//     reprise_peer receive                      prints its port, and runs until its input ends
//     reprise_peer WORKLOAD PORT SECONDS        prints notes a second, and the medium
//     reprise_peer idle PORT SECONDS            prints the share of a core that a linked node uses

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <future>
#include <iostream>
#include <thread>

#include "actors/runtime/runtime.hpp"
#include "schema/log.hpp"
#include "tools/bench/rivals/links/links.capnp.h"
#include "tools/bench/rivals/links/workload.hpp"
#include "transport/host_port.hpp"
#include "transport/ucx/ucx_transport.hpp"

namespace reprise::bench {
namespace {

/// As many as a node has on a small machine.
constexpr unsigned scheduler_threads = 4;
constexpr std::string_view note_role = "note_receiver";
constexpr std::string_view bulk_role = "bulk_receiver";

class Receiver final : public Actor {
  void start() override { on(&Receiver::count); }

  void count(wire::Note::Reader note) {
    ++notes_;
    if (notes_ % note.getBurst() != 0) return;
    send(message().sender, Message::of<wire::Receipt>([&](auto out) { out.setNotes(notes_); }));
  }

  uint64_t notes_ = 0;
};

class Sender final : public Actor {
 public:
  Sender(const Workload& workload, Seconds span, std::promise<double> rate)
      : workload_(workload), span_(span), rate_(std::move(rate)) {}

 private:
  void start() override {
    on(&Sender::on_receipt);
    if (workload_.bulk_bytes == 0) return watch(note_role);
    watch(bulk_role);
    // Filled once and sent many times, as ucx_perftest does.
    bulk_ = allocate_bulk(workload_.bulk_bytes);
    std::ranges::fill(bulk_.bytes(), std::byte{1});
  }

  void on_joined(const Member& member) override {
    receiver_ = member.address;
    meter_.emplace(workload_, span_);
    for (uint64_t burst = 0; burst < workload_.bursts_in_flight; ++burst) send_burst();
  }

  void on_down(const Address&) override { quit(); }

  void on_receipt(wire::Receipt::Reader receipt) {
    const std::optional<double> rate = meter_->on_receipt(receipt.getNotes());
    if (!rate) return send_burst();
    rate_.set_value(*rate);
    quit();
  }

  void send_burst() {
    for (uint64_t index = 0; index < workload_.burst; ++index) {
      Message note = Message::of<wire::Note>([&](auto out) {
        out.setNumber(++sent_);
        out.setBurst(workload_.burst);
        out.setThird(sent_);
        out.setFourth(sent_);
      });
      note.bulk = bulk_;
      send(receiver_, std::move(note));
    }
  }

  Workload workload_;
  Seconds span_;
  std::promise<double> rate_;
  std::optional<RateMeter> meter_;
  Address receiver_;
  Bulk bulk_;
  uint64_t sent_ = 0;
};

double measure_rate(Runtime& runtime, const Workload& workload, Seconds span) {
  std::promise<double> promise;
  std::future<double> rate = promise.get_future();
  runtime.spawn(std::make_unique<Sender>(workload, span, std::move(promise)));
  return rate.get();
}

double measure_idling(Runtime& runtime, Seconds span) {
  measure_rate(runtime, Workload::named("round-trip"), Seconds(0.01));
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(span);
  return static_cast<double>(std::clock() - before) / CLOCKS_PER_SEC / span.count();
}

double measure(Runtime& runtime, const std::string& mode, Seconds span) {
  if (mode == "idle") return measure_idling(runtime, span);
  if (mode != "round-trip-in-bulk") return measure_rate(runtime, Workload::named(mode), span);
  runtime.spawn(std::make_unique<Sender>(Workload::named("bulk"), 2 * span, std::promise<double>()));
  return measure_rate(runtime, Workload::named("round-trip"), span);
}

void run_peer(const std::vector<std::string>& arguments) {
  const std::string& mode = arguments.at(0);
  const auto transport = make_ucx_transport({{NodeId{static_cast<uint64_t>(getpid())}, mode, "127.0.0.1:0"}});
  Scheduler scheduler(scheduler_threads);
  Runtime runtime(scheduler, *transport);
  if (mode == "receive") {
    for (const auto role : {note_role, bulk_role})
      runtime.spawn(std::make_unique<Receiver>(), {std::string(role)});
    std::cout << HostPort::parse(transport->identity().address).port << '\n' << std::flush;
    std::cin.get();
    return;
  }

  transport->dial("127.0.0.1:" + arguments.at(1));
  const Seconds span(std::stod(arguments.at(2)));
  const double figure = measure(runtime, mode, span);
  fmt::println("{} {}", figure, transport->links().at(0).medium);
}

}  // namespace
}  // namespace reprise::bench

int main(int argc, char** argv) try {
  reprise::log::start();
  reprise::bench::run_peer({argv + 1, argv + argc});
} catch (const std::exception& error) {
  std::cerr << "reprise_peer: " << error.what() << '\n';
  return 1;
}
