// Measures a router's decision time, event rate and memory, on a synthetic fleet in its steady state.

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <iostream>

#include "actors/kv/tuning.hpp"
#include "actors/router/dispatcher.hpp"
#include "actors/router/placement/least_cost.hpp"
#include "actors/runtime/message.hpp"
#include "schema/job_wire.hpp"
#include "tools/bench/micro/router/fleet_history.hpp"
#include "tools/bench/micro/timing.hpp"

namespace reprise {
namespace {

constexpr FleetShape shape;
constexpr uint32_t block_tokens = 16;
constexpr size_t warm_up_calls = 2'000;
constexpr size_t measured_calls = 15'000;

/// A job is prefilled, and ends, this many calls after it was sent. That keeps 2.5 on each worker.
constexpr size_t prefill_calls = 32;
constexpr size_t job_calls = 640;
/// The time between a router's messages. Each call makes four: itself and three reports.
constexpr std::chrono::milliseconds message_gap{2};

double resident_bytes() {
  double mapped_pages = 0;
  double resident_pages = 0;
  std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
  return resident_pages * getpagesize();
}

Address address_of(uint32_t holder) {
  return {NodeId{holder + 1}, 1};
}

using Timings = std::vector<double>;

void print_timings(std::string_view name, Timings& times_s) {
  std::ranges::sort(times_s);
  const size_t count = times_s.size();
  fmt::println("{:24} p50 {:5.1f} us, p99 {:5.1f} us, longest {:4.0f} us, of {}", name,
               1e6 * times_s.at(count / 2), 1e6 * times_s.at(count * 99 / 100), 1e6 * times_s.back(), count);
}

struct Figures {
  /// These count only full-length prompts.
  Timings decisions;
  std::array<Timings, 3> decisions_by_cache_hit;
  Timings decisions_alone;
  Timings reading;
  Timings rewriting;
  size_t left_waiting = 0;

  double events_s = 0;
  size_t event_blocks = 0;
  size_t event_messages = 0;
};

/// Handles each message as the router actor does, and simulates the workers that take its jobs.
class Bench {
 public:
  Bench() {
    for (uint32_t holder = 0; holder < last_events_.size(); ++holder) {
      directory_.add(address_of(holder), holder >= shape.workers);
      directory_.apply(address_of(holder), 0, true, {});
    }
    for (uint32_t worker = 0; worker < shape.workers; ++worker) {
      dispatcher_.add_worker(address_of(worker), fmt::format("worker-{}", worker));
      dispatcher_.report(address_of(worker), loads_[worker], {}, now_);
    }
  }

  BlockDirectory& directory() { return directory_; }

  /// Returns the longest time that one event took.
  double apply_events(std::span<const FleetEvent> events) {
    double longest_s = 0;
    for (const auto& [holder, changes] : events) {
      const Message sent = Message::of<wire::BlockEvent>(
          [&](auto out) { wire::write(out, ++last_events_[holder], false, std::span(&changes, 1)); });
      const double seconds = seconds_of([&] {
        const Message message = Message::parse(sent.type(), sent.bytes());
        const auto event = message.as<wire::BlockEvent>();
        directory_.apply(address_of(holder), event.getNumber(), event.getSnapshot(),
                         wire::read_list(event.getChanges(), wire::reader));
      });
      longest_s = std::max(longest_s, seconds);
      figures.events_s += seconds;
      figures.event_blocks += changes.stored.size() + changes.removed.size();
      ++figures.event_messages;
    }
    return longest_s;
  }

  void route(const FleetStep& step) {
    const AttemptId id{CallId{++calls_}};
    const Message& message = waiting_.emplace(id, generate_of(step)).first->second;
    const auto generate = message.as<wire::Generate>();
    now_ += message_gap;
    RoutedJob job{.id = id,
                  .flow = {.tenant = step.session % 8, .call_class = CallClass::agent, .id = step.session},
                  .session = {NodeId{UINT64_MAX}, step.session},
                  .tokens = generate.getTokens().size(),
                  .max_tokens = 4096,
                  .retention = tuning::agent_retention,
                  .arrived = now_};
    const double reading_s = seconds_of([&] { job.keys = wire::read(generate.getKeys()); });
    const bool is_alone = waiting_.size() == 1;
    std::vector<DispatchResult> results;
    const double decision_s = seconds_of([&] {
      dispatcher_.enqueue(std::move(job), now_);
      results = dispatcher_.decide(now_);
    });
    const double rewriting_s = apply_results(results);

    if (!step.is_full_length) return;
    figures.decisions.push_back(decision_s);
    figures.decisions_by_cache_hit.at(std::to_underlying(step.cache_hit)).push_back(decision_s);
    if (is_alone) figures.decisions_alone.push_back(decision_s);
    figures.reading.push_back(reading_s);
    if (waiting_.contains(id)) {
      ++figures.left_waiting;
    } else if (results.size() == 1) {
      figures.rewriting.push_back(rewriting_s);
    }
  }

  void advance_jobs() {
    while (!due_.empty() && due_.begin()->first <= calls_) {
      const auto [worker, tokens, report] = due_.extract(due_.begin()).mapped();
      Load& load = loads_[worker];
      if (report.stage == JobReport::Stage::received) {
        load.sequences += 1;
        load.claimed_pages += tokens / block_tokens;
        load.decode_s += load.cost.decode_s(tokens);
      } else if (report.stage == JobReport::Stage::ended) {
        load.sequences -= 1;
        load.claimed_pages -= tokens / block_tokens;
        load.decode_s -= load.cost.decode_s(tokens);
      }
      now_ += message_gap;
      dispatcher_.report(address_of(worker), load, std::span(&report, 1), now_);
      apply_results(dispatcher_.decide(now_));
    }
  }

  double claimed_share() const {
    double pages = 0;
    for (const Load& load : loads_) pages += load.claimed_pages;
    return pages / shape.workers / shape.device_blocks;
  }

  Figures figures;

 private:
  struct DueReport {
    uint32_t worker = 0;
    uint32_t tokens = 0;
    JobReport report;
  };

  static Load idle_load() {
    Load load{{.block_tokens = block_tokens,
               .page_bytes = 2 << 20,
               .pages = shape.device_blocks,
               .host_pages = shape.host_blocks,
               .context_tokens = 131'072,
               .max_sequences = 64,
               .step_tokens = 2048},
              WorkerState::serving};
    load.cost = {.step_s = 6e-3, .token_s = 3e-5, .prompt_attention_s = 5e-10, .decode_attention_s = 4e-8};
    load.fetch_s = {{0, 3e-6, 6e-6, 1e-5, 4e-5}};
    load.totals.steps = 1000;
    return load;
  }

  static Message generate_of(const FleetStep& step) {
    const Job job{.tokens = Tokens(step.prompt.size() * block_tokens + 1), .keys = step.prompt};
    return Message::of<wire::Generate>([&](auto out) { wire::write(out, job); });
  }

  /// Returns the time that rewriting their messages took.
  double apply_results(const std::vector<DispatchResult>& results) {
    double rewriting_s = 0;
    for (const auto& [id, outcome] : results) {
      if (!outcome) throw Error(outcome.error());
      const Message generate = std::move(waiting_.extract(id).mapped());
      rewriting_s += seconds_of([&] {
        generate.edited<wire::Generate>(
            [&](auto out) { wire::write(out.initGuidance(), outcome->routing_hints); });
      });
      const auto worker = static_cast<uint32_t>(std::to_underlying(outcome->worker.node) - 1);
      const uint32_t tokens = generate.as<wire::Generate>().getTokens().size();
      using enum JobReport::Stage;
      due_.insert({calls_ + 1, {worker, tokens, {id, received}}});
      due_.insert({calls_ + prefill_calls, {worker, tokens, {id, prefilled, 0.2, 1}}});
      due_.insert({calls_ + job_calls, {worker, tokens, {id, ended, 2.0, 480}}});
    }
    return rewriting_s;
  }

  BlockDirectory directory_;
  Dispatcher dispatcher_{"model", directory_, std::make_unique<LeastCost>()};
  std::map<AttemptId, Message> waiting_;
  Time now_;
  uint64_t calls_ = 0;

  std::vector<uint64_t> last_events_ = std::vector<uint64_t>(shape.workers + shape.shards);
  std::vector<Load> loads_ = std::vector(shape.workers, idle_load());
  /// By the number of the call that they come before.
  std::multimap<uint64_t, DueReport> due_;
};

void reach_steady_state(FleetHistory& history, Bench& bench) {
  double longest_s = 0;
  double max_block_bytes = 0;
  for (size_t number = 0; !history.is_steady(); ++number) {
    const FleetStep& step = history.next();
    longest_s = std::max(longest_s, bench.apply_events(step.events));
    bench.directory().match(FormatId{}, step.prompt);
    const auto blocks = static_cast<double>(bench.directory().size());
    if (number % 64 == 0 && blocks > 1e6)
      max_block_bytes = std::max(max_block_bytes, resident_bytes() / blocks);
  }
  fmt::println(
      "growth: the longest pause {:.0f} ms; from 1M blocks on, at most {:.1f} resident bytes a block",
      1e3 * longest_s, max_block_bytes);
}

Figures run_calls(FleetHistory& history, Bench& bench, size_t calls) {
  for (size_t number = 0; number < calls; ++number) {
    const FleetStep& step = history.next();
    bench.advance_jobs();
    bench.apply_events(step.events);
    bench.route(step);
  }
  return std::exchange(bench.figures, {});
}

void print(Figures figures) {
  print_timings("decision", figures.decisions);
  print_timings("  warm", figures.decisions_by_cache_hit[std::to_underlying(CacheHit::warm)]);
  print_timings("  mixed", figures.decisions_by_cache_hit[std::to_underlying(CacheHit::mixed)]);
  print_timings("  cold", figures.decisions_by_cache_hit[std::to_underlying(CacheHit::cold)]);
  print_timings("  no other job waiting", figures.decisions_alone);
  fmt::println("  {} of all were to let the job wait", figures.left_waiting);
  print_timings("before it, reading keys", figures.reading);
  print_timings("after it, rewriting", figures.rewriting);
  fmt::println("events: {:.1f}M blocks a second ({} blocks in {} messages)",
               static_cast<double>(figures.event_blocks) / figures.events_s / 1e6, figures.event_blocks,
               figures.event_messages);
}

}  // namespace
}  // namespace reprise

int main() try {
  using namespace reprise;
  FleetHistory history(shape);
  Bench bench;
  reach_steady_state(history, bench);
  run_calls(history, bench, warm_up_calls);
  print(run_calls(history, bench, measured_calls));

  BlockDirectory& directory = bench.directory();
  fmt::println("running jobs claim {:.0f}% of the pools", 100 * bench.claimed_share());
  fmt::println("memory: {} blocks, {:.1f} resident bytes each in the whole process", directory.size(),
               resident_bytes() / static_cast<double>(directory.size()));
  fmt::println("losing a worker: {:.0f} ms", 1e3 * seconds_of([&] { directory.remove(address_of(0)); }));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
