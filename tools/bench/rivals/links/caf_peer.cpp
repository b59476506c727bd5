// One end of the link benchmark, on CAF's actors and CAF's own TCP layer. compare.py runs it.
//
//     caf_peer receive [CAF OPTION...]                   prints its port, and runs until its input ends
//     caf_peer WORKLOAD PORT SECONDS [CAF OPTION...]     prints notes a second

#include <caf/all.hpp>
#include <caf/io/middleman.hpp>

#include <future>
#include <iostream>

#include "tools/bench/rivals/links/workload.hpp"

namespace reprise::bench {
namespace {

/// One struct, which CAF serialises faster than four separate values.
struct CafNote {
  uint64_t number = 0;
  uint64_t burst = 0;
  uint64_t third = 0;
  uint64_t fourth = 0;
};

template <class Inspector>
Inspector::result_type inspect(Inspector& inspector, CafNote& note) {
  return inspector(note.number, note.burst, note.third, note.fourth);
}

class CafReceiver final : public caf::event_based_actor {
 public:
  using event_based_actor::event_based_actor;

  caf::behavior make_behavior() override {
    return {[this](const CafNote& note) {
      if (++notes_ % note.burst == 0) send(caf::actor_cast<caf::actor>(current_sender()), notes_);
    }};
  }

 private:
  uint64_t notes_ = 0;
};

class CafSender final : public caf::event_based_actor {
 public:
  CafSender(caf::actor_config& config, caf::actor receiver, Workload workload, Seconds span,
            std::promise<double>* rate)
      : event_based_actor(config),
        receiver_(std::move(receiver)),
        workload_(workload),
        meter_(workload, span),
        rate_(rate) {}

  caf::behavior make_behavior() override {
    for (uint64_t burst = 0; burst < workload_.bursts_in_flight; ++burst) send_burst();
    return {[this](uint64_t notes) {
      const std::optional<double> rate = meter_.on_receipt(notes);
      if (!rate) return send_burst();
      rate_->set_value(*rate);
      quit();
    }};
  }

 private:
  void send_burst() {
    for (uint64_t index = 0; index < workload_.burst; ++index) {
      ++sent_;
      send(receiver_, CafNote{sent_, workload_.burst, sent_, sent_});
    }
  }

  caf::actor receiver_;
  Workload workload_;
  RateMeter meter_;
  std::promise<double>* rate_;
  uint64_t sent_ = 0;
};

template <class Value>
Value or_throw(caf::expected<Value> outcome) {
  if (!outcome) throw Error::unavailable(to_string(outcome.error()));
  return std::move(*outcome);
}

void run_caf_peer(int argc, char** argv) {
  caf::actor_system_config config;
  config.load<caf::io::middleman>().add_message_type<CafNote>("note");
  if (const caf::error error = config.parse(argc, argv)) throw Error::invalid(to_string(error));
  const std::vector<std::string> arguments = config.remainder;
  std::promise<double> rate;
  caf::actor_system system(config);

  if (arguments.at(0) == "receive") {
    const caf::actor receiver = system.spawn<CafReceiver>();
    std::cout << or_throw(system.middleman().publish(receiver, 0, "127.0.0.1")) << '\n' << std::flush;
    std::cin.get();
    return caf::anon_send_exit(receiver, caf::exit_reason::user_shutdown);
  }
  const auto port = static_cast<uint16_t>(std::stoi(arguments.at(1)));
  system.spawn<CafSender>(or_throw(system.middleman().remote_actor("127.0.0.1", port)),
                          Workload::named(arguments.at(0)), Seconds(std::stod(arguments.at(2))), &rate);
  std::cout << rate.get_future().get() << " tcp\n";
}

}  // namespace
}  // namespace reprise::bench

int main(int argc, char** argv) try {
  reprise::bench::run_caf_peer(argc, argv);
} catch (const std::exception& error) {
  std::cerr << "caf_peer: " << error.what() << '\n';
  return 1;
}
