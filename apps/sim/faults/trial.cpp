#include "apps/sim/faults/trial.hpp"

#include <fmt/format.h>

#include "actors/kv/tuning.hpp"
#include "apps/sim/faults/cluster.hpp"
#include "apps/sim/faults/traffic.hpp"
#include "apps/sim/plain_model.hpp"

namespace reprise::sim::faults {
namespace {

/// For all the calls of a script, once its faults have ended.
constexpr std::chrono::minutes traffic_patience{3};
/// After the last call, for the copies that it began.
constexpr std::chrono::seconds settling{1};

class Trial {
 public:
  Trial(uint64_t seed, Bug bug, Journal& journal)
      : script_(Script::draw(seed)),
        bug_(bug),
        journal_(journal),
        cluster_(seed, script_.shape, bug, journal) {}

  void run() {
    journal_.note(now(), script_.shape.describe());
    if (!cluster_.world().settle())
      return journal_.breach(now(), Promise::service_resumes, "the nodes never linked");
    const Traffic& traffic = start_traffic(script_.conversations);
    play_mishaps();

    const Time healed = now();
    const Traffic& newcomer = start_traffic({{script_.newcomer}});
    await_newcomer(newcomer, traffic);
    journal_.resumption = now() - healed;
    for (const Traffic* caller : {&traffic, &newcomer}) {
      if (!await(*caller, traffic_patience))
        return journal_.breach(now(), Promise::ends_once, caller->open_calls() + " never ended");
    }
    scheduler().run_for(std::max<Duration>(settling, healed + tuning::block_beat + settling - now()));
    inspect();
  }

 private:
  SimulatedScheduler& scheduler() { return cluster_.world().scheduler; }
  Time now() { return scheduler().now(); }

  /// The actor lives as long as the cluster, since it never quits.
  template <class Kind>
  const Kind& spawn(std::unique_ptr<Kind> actor) {
    const Kind& spawned = *actor;
    cluster_.world().node(front).spawn(std::move(actor));
    return spawned;
  }

  bool await(const auto& actor, Duration patience) {
    return scheduler().run_until([&] { return actor.is_over(); }, patience);
  }

  const Traffic& start_traffic(std::vector<Conversation> conversations) {
    const TimedOptions& engine = script_.shape.engine;
    return spawn(std::make_unique<Traffic>(std::move(conversations),
                                           plain_model::make(engine.context_tokens, engine.block_tokens),
                                           cluster_.conditions(), bug_, journal_));
  }

  void play_mishaps() {
    struct Cue {
      const ScheduledFault* mishap = nullptr;
      bool is_end = false;
    };
    std::multimap<Time, Cue> cues;
    for (const ScheduledFault& mishap : script_.mishaps) cues.emplace(now() + mishap.start, Cue{&mishap});
    while (!cues.empty()) {
      scheduler().run_for(cues.begin()->first - now());
      const auto [mishap, is_end] = cues.extract(cues.begin()).mapped();
      if (is_end) {
        cluster_.heal(*mishap);
      } else if (cluster_.strike(*mishap)) {
        cues.emplace(now() + mishap->length, Cue{mishap, true});
      }
    }
  }

  /// Past the bound, it may wait only for its turn: in a tiny pool, behind calls that are getting tokens.
  void await_newcomer(const Traffic& newcomer, const Traffic& others) {
    constexpr std::chrono::seconds longest_pause{2};
    for (Duration patience = resumption_bound; !await(newcomer, patience); patience = longest_pause) {
      if (now() - others.last_delta() < longest_pause) continue;
      return journal_.breach(now(), Promise::service_resumes, newcomer.open_calls() + " is not served yet");
    }
  }

  void inspect() {
    // The inspector's questions look like recoveries to a witness.
    const Counts<Recovery> recoveries = journal_.recoveries;
    ensure(await(spawn(cluster_.make_inspector()), std::chrono::minutes(1)), "an inspection ends");
    journal_.recoveries = recoveries;
  }

  Script script_;
  Bug bug_;
  Journal& journal_;
  Cluster cluster_;
};

}  // namespace

Journal run_trial(uint64_t seed, Bug bug) {
  Journal journal;
  Trial(seed, bug, journal).run();
  return journal;
}

}  // namespace reprise::sim::faults
