#include "apps/workload/generators.hpp"

#include <algorithm>
#include <cmath>
#include <random>

#include "schema/error.hpp"

namespace reprise::workload {
namespace {

/// A log-normal quantity.
struct LogNormal {
  double median = 0;
  double p90 = 0;
};

/// The distributions of one kind of conversation.
struct Profile {
  LogNormal calls;
  LogNormal first_tokens;
  LogNormal added_tokens;
  LogNormal reply_tokens;
  LogNormal tool_pause_s;
  LogNormal user_pause_s;
  /// The share of calls that end a task.
  double task_ends = 1;
  uint32_t max_tokens = 0;
};

constexpr Profile coding_agent{{40, 140}, {4000, 30'000}, {500, 4500}, {210, 800},
                               {9, 70},   {210, 3000},    0.12,        160'000};
constexpr Profile chat_user{{2, 6}, {2500, 15'000}, {100, 1000}, {300, 600}, {}, {60, 300}, 1, 64'000};
constexpr Profile sub_agent{{3, 8}, {300, 1000}, {800, 4000}, {200, 600}, {3, 10}, {3, 10}, 0, 160'000};
constexpr Profile lead_agent{{3, 6}, {20'000, 60'000}, {2000, 6000}, {400, 1000}, {}, {5, 30}, 1, 120'000};

/// Builds one synthetic workload.
class WorkloadBuilder {
 public:
  WorkloadBuilder(Workload& workload, uint64_t seed) : random_(seed), workload_(workload) {}

  void build(std::string_view kind) {
    if (kind == "agent") return conversations(coding_agent, 15'000, CallClass::agent);
    if (kind == "chat") return conversations(chat_user, 512, CallClass::interactive);
    if (kind == "bursty") return bursts();
    if (kind == "fanout") return fan_out();
    if (kind == "shared_prefix") return shared_prefix();
    throw Error::invalid("there is no workload of the kind " + in_quotes(kind));
  }

 private:
  void conversations(const Profile& profile, uint32_t system_prompt_tokens, CallClass call_class) {
    constexpr size_t scripts = 400;
    workload_.call_class = call_class;
    const Segment system_prompt = grow(Segment::none, system_prompt_tokens, true);
    while (workload_.scripts.size() < scripts)
      workload_.scripts.push_back(make_conversation(profile, system_prompt));
  }

  /// After each call of a lead agent, sub-agents fork at once from its whole context.
  void fan_out() {
    constexpr size_t scripts = 100;
    constexpr LogNormal forks{6, 12};
    const Segment system_prompt = grow(Segment::none, 8000, true);
    while (workload_.scripts.size() < scripts) {
      std::vector<Turn>& turns =
          workload_.scripts.emplace_back(make_conversation(lead_agent, system_prompt)).turns;
      for (size_t turn = 1; turn < turns.size(); ++turn) {
        turns[turn - 1].ends_task = false;
        for (uint32_t fork = count(forks); fork > 0; --fork)
          turns[turn].sub_agents.push_back(make_conversation(sub_agent, turns[turn - 1].prompt));
      }
    }
  }

  /// A day of coding agents that arrive in bursts. Each does one task.
  void bursts() {
    constexpr Seconds day = std::chrono::days(1);
    constexpr LogNormal burst_gap_s{1200, 3000};
    constexpr LogNormal agents{30, 120};
    constexpr LogNormal delay_s{90, 300};
    Profile one_task = coding_agent;
    one_task.calls = {8, 20};
    one_task.task_ends = 0;
    one_task.user_pause_s = one_task.tool_pause_s;
    workload_ = {.has_arrival_times = true, .warm_up = Seconds(0)};
    const Segment system_prompt = grow(Segment::none, 15'000, true);
    for (Seconds at = std::chrono::minutes(10); at < day; at += Seconds(sample(burst_gap_s))) {
      // Each is wrapped as a sub-agent, so that it starts at its arrival time and still waits for its
      // replies.
      for (uint32_t agent = count(agents); agent > 0; --agent)
        workload_.scripts.push_back(
            {at + Seconds(sample(delay_s)), {{.sub_agents = {make_conversation(one_task, system_prompt)}}}});
    }
  }

  /// The load of llm-d's published comparison of schedulers. Each stage starts when the last has drained.
  void shared_prefix() {
    struct Stage {
      double calls_per_s = 0;
      double seconds = 0;
    };
    constexpr auto stages = std::to_array<Stage>({{15, 50},
                                                  {3, 20},
                                                  {10, 20},
                                                  {15, 20},
                                                  {20, 38},
                                                  {22, 34},
                                                  {25, 30},
                                                  {30, 25},
                                                  {35, 21},
                                                  {40, 38},
                                                  {43, 36},
                                                  {46, 33},
                                                  {49, 30},
                                                  {52, 29},
                                                  {55, 27},
                                                  {57, 26},
                                                  {60, 25}});
    constexpr size_t groups = 150;
    constexpr size_t users = 5;
    workload_ = {.segment_tokens = 240, .has_arrival_times = true, .warm_up = Seconds(0)};
    std::vector<Turn> calls;
    for (size_t group = 0; group < groups; ++group) {
      const Segment prefix = grow(Segment::none, 6000, true);
      for (size_t user = 0; user < users; ++user)
        calls.push_back({.prompt = grow(prefix, 1200, true), .prompt_tokens = 7200, .reply_tokens = 1000});
    }
    std::ranges::shuffle(calls, random_);

    Script& script = workload_.scripts.emplace_back();
    for (size_t next = 0; const auto [calls_per_s, seconds] : stages) {
      std::exponential_distribution gap_s(calls_per_s);
      Turn& stage = script.turns.emplace_back();
      for (Seconds at(gap_s(random_)); at.count() < seconds; at += Seconds(gap_s(random_)))
        stage.sub_agents.push_back({at, {calls[next++ % calls.size()]}});
    }
  }

  double sample(const LogNormal& distribution) {
    constexpr double deviations_at_p90 = 1.2816;
    const double sigma = std::log(distribution.p90 / distribution.median) / deviations_at_p90;
    return std::min(std::lognormal_distribution(std::log(distribution.median), sigma)(random_),
                    5 * distribution.p90);
  }

  uint32_t count(const LogNormal& distribution) {
    return static_cast<uint32_t>(std::ceil(sample(distribution)));
  }

  uint32_t tokens_of(Segment segment) const {
    return workload_.prompts.length(segment) * static_cast<uint32_t>(workload_.segment_tokens);
  }

  /// Extends a prompt by whole segments.
  Segment grow(Segment from, uint32_t tokens, bool is_shared = false) {
    return workload_.prompts.extend(from, static_cast<uint32_t>(tokens / workload_.segment_tokens),
                                    is_shared);
  }

  Script make_conversation(const Profile& profile, Segment system_prompt) {
    Script script;
    Segment history = system_prompt;
    uint32_t tokens = tokens_of(system_prompt) + count(profile.first_tokens);
    Seconds pause{};
    for (uint32_t calls = count(profile.calls); calls > 0; --calls) {
      // An agent compacts its history when the context is full.
      if (tokens > profile.max_tokens) {
        history = system_prompt;
        tokens = std::max(tokens_of(system_prompt), profile.max_tokens / 8) + count(profile.added_tokens);
      }
      history = grow(history, tokens - tokens_of(history));
      const Turn& turn = script.turns.emplace_back(
          Turn{.pause = pause,
               .prompt = history,
               .prompt_tokens = tokens,
               .reply_tokens = count(profile.reply_tokens),
               .ends_task = calls == 1 || std::bernoulli_distribution(profile.task_ends)(random_)});
      tokens += turn.reply_tokens + count(profile.added_tokens);
      pause = Seconds(sample(turn.ends_task ? profile.user_pause_s : profile.tool_pause_s));
    }
    return script;
  }

  std::mt19937_64 random_;
  Workload& workload_;
};

}  // namespace

Workload generate(std::string_view kind, uint64_t seed) {
  Workload workload;
  WorkloadBuilder(workload, stable_hash(kind, seed)).build(kind);
  workload.name = kind;
  return workload;
}

}  // namespace reprise::workload
