#include "apps/reprise/measure/bench.hpp"

#include <fmt/format.h>

#include <cstdlib>

#include "apps/bench/load/fleet_probe.hpp"
#include "apps/bench/load/live_run.hpp"
#include "apps/bench/load/yardsticks.hpp"
#include "apps/hub/hub.hpp"
#include "apps/node/interrupts.hpp"
#include "apps/node/machine.hpp"
#include "apps/reprise/measure/progress_line.hpp"
#include "apps/reprise/measure/run_output.hpp"
#include "apps/reprise/options.hpp"
#include "schema/limits.hpp"

namespace reprise {
namespace {

struct ServerOptions {
  void add_to(CLI::App& command) {
    command.add_option("--url", given.url, "Any OpenAI-compatible server")
        ->type_name("URL")
        ->capture_default_str();
    command.add_option("--model", given.model, "(default: the first that the server lists)")->type_name("ID");
    command.add_option("--api-key", given.api_key, "(default: OPENAI_API_KEY)")->type_name("KEY");
    command.add_flag("--allow-eos", allows_eos, "Does not send ignore_eos, for a server that refuses it");
  }

  void add_context_to(CLI::App& command) {
    add_count(command, "--context", context_tokens, 16, limits::model_context_tokens,
              "The longest call, in tokens (default: what the server says)");
  }

  bench::Endpoint endpoint() const {
    bench::Endpoint whole = given;
    whole.ignores_eos = !allows_eos;
    const char* key = std::getenv("OPENAI_API_KEY");  // NOLINT(concurrency-mt-unsafe): nothing sets any
    if (whole.api_key.empty() && key != nullptr) whole.api_key = key;
    if (whole.address().starts_with("https:")) whole.ca_file = HubSettings::from_environment().ca_file;
    return whole;
  }

  bench::Endpoint given;
  bool allows_eos = false;
  std::optional<uint32_t> context_tokens;
};

struct BenchOptions {
  ServerOptions server;
  RunOptions run{
      .usual_sessions = 4, .duration_s = 60, .overtime_s = 60, .longest_pause_s = 5, .most_sessions = 256};
  std::optional<uint32_t> workers;
};

bench::LiveRun play_with_progress(const BenchOptions& options, const bench::Server& server,
                                  const workload::Plan& plan, const std::string& stage,
                                  const std::stop_token& stop) {
  ProgressLine progress(ProgressLine::Where::anywhere);
  bench::LiveRun run = bench::play_live(server, plan, stop, [&](const bench::LiveProgress& now) {
    progress.show(fmt::format("{}{:.0f} of {:.0f} s: {} open, {} answered, {} failed, {} refusals", stage,
                              now.elapsed.count(), plan.duration.count(), now.open_calls, now.answered_calls,
                              now.failed_calls, now.refusals));
  });
  options.run.label(run.report,
                    fmt::format("{} at {} with a context of {}", in_quotes(server.endpoint.model),
                                server.endpoint.address(), server.context_tokens),
                    plan);
  run.report.workers = options.workers;
  return run;
}

void run_bench(const BenchOptions& options) {
  if (options.run.price_per_worker_hour && !options.workers)
    throw Error::invalid("--price is for one worker, so it needs --workers");
  const Interrupts interrupts;
  const std::stop_token stop = interrupts.source().get_token();
  machine::prepare_to_serve();  // Each call is an open file.
  RunOutput output(options.run);
  const auto server = bench::Server::meet(options.server.endpoint(), options.server.context_tokens, stop);
  const workload::Plan plan = options.run.plan(server.room_tokens());
  const auto conclude = [&]<class Finding>(const Finding& finding, const std::optional<Error>& failure) {
    output.print(finding, {{"model", server.endpoint.model}});
    output.write_page(
        workload::as_html(std::vector<workload::Named<Finding>>{{server.endpoint.model, finding}}));
    if (failure) throw Error(*failure);
  };
  if (!options.run.target) {
    const bench::LiveRun run = play_with_progress(options, server, plan, "", stop);
    return conclude(run.report, run.failure);
  }

  const workload::Sweep sweep = options.run.sweep(plan, [&](const workload::Plan& own, uint32_t sessions) {
    const bench::LiveRun run =
        play_with_progress(options, server, own, fmt::format("{} sessions, ", sessions), stop);
    if (run.is_cut_short) throw Error(run.failure.value());
    return run.report;
  });
  conclude(sweep, sweep.failure);
}

/// A subcommand of `bench`, which has options of its own.
CLI::App& add_measure(CLI::App& parent, const char* name, const char* help,
                      std::function<std::string(const std::stop_token&)> measure) {
  CLI::App* command = parent.add_subcommand(name, help);
  return *command->callback([command, measure = std::move(measure)] {
    refuse_options_before(*command);
    const Interrupts interrupts;
    machine::prepare_to_serve();
    print_out(measure(interrupts.source().get_token()));
  });
}

void add_yardstick(CLI::App& parent, const char* name, const char* help,
                   decltype(&bench::measure_agents) measure) {
  const auto server = std::make_shared<ServerOptions>();
  const auto size = std::make_shared<bench::Yardstick>();
  CLI::App& command = add_measure(parent, name, help, [=](const std::stop_token& stop) {
    return measure(bench::with_model(server->endpoint(), stop), *size, stop) + '\n';
  });
  server->add_to(command);
  command.option_defaults()->always_capture_default();
  add_count(command, "--seed", size->seed, 0, UINT64_MAX,
            "The text depends on it alone, so take a new one for each run");
  add_count(command, "--agents", size->agents, 1, limits::sessions, "Calls or loops at once");
  add_count(command, "--turns", size->turns, 1, limits::calls_in_a_row, "Calls in each tool loop");
  add_count(command, "--probes", size->probes, 1, limits::calls_in_a_row,
            "The person's calls, alone and again in the flood");
  add_count(command, "--words", size->words, 1, limits::model_context_tokens, "The long part of a prompt");
  add_count(command, "--append-words", size->append_words, 1, limits::model_context_tokens,
            "What each turn of a tool loop adds");
  add_count(command, "--reply-tokens", size->reply_tokens, 1, limits::model_context_tokens,
            "The length of each reply");
  command.add_flag("--name-class", size->names_class, "Sends x-reprise-class: agent with the agents' calls");
}

void add_fleet(CLI::App& parent) {
  const auto server = std::make_shared<ServerOptions>();
  const auto probe = std::make_shared<bench::FleetProbe>();
  const auto measure = [=](const std::stop_token& stop) {
    ProgressLine progress(ProgressLine::Where::anywhere);
    return bench::measure_fleet(bench::Server::meet(server->endpoint(), server->context_tokens, stop), *probe,
                                stop, [&](const std::string& stage) { progress.show(stage); });
  };
  CLI::App& command =
      add_measure(parent, "fleet", "Time an idle worker, and print a fleet file for `sim`", measure);
  server->add_to(command);
  server->add_context_to(command);
  add_count(command, "--depth", probe->depth_tokens, 64, limits::model_context_tokens,
            "The longest prompt to time")
      ->capture_default_str();
  add_count(command, "--batch", probe->batch, 1, limits::sessions, "The most calls to decode together")
      ->capture_default_str();
  add_count(command, "--rounds", probe->rounds, 1, 100, "How often to time each")->capture_default_str();

  command.option_defaults()->group("Sizes for the file, where Reprise's status does not give them");
  add_count(command, "--workers", probe->workers, 1, limits::simulated_workers, "");
  add_count(command, "--kv-tokens", probe->kv_tokens, 2, limits::kv_tokens, "Each worker's pool");
  add_count(command, "--host-tokens", probe->host_tokens, 0, limits::kv_tokens, "Each worker's host tier");
  add_count(command, "--block-tokens", probe->block_tokens, 1, 4096, "");
  add_count(command, "--kv-bytes-per-token", probe->kv_bytes_per_token, 1, 1U << 30, "");
  add_count(command, "--max-sequences", probe->max_sequences, 1, 4096, "The most that a worker runs at once");
  add_count(command, "--step-tokens", probe->step_tokens, 1, 1U << 20, "The most in one step");
}

}  // namespace

void add_bench(CLI::App& app) {
  const auto options = std::make_shared<BenchOptions>();
  CLI::App* command =
      app.add_subcommand("bench", "Send traffic to any OpenAI-compatible server, and measure it");
  options->server.add_to(*command);
  options->server.add_context_to(*command);
  options->run.add_to(*command);
  add_count(*command, "--workers", options->workers, 1, limits::simulated_workers,
            "Behind the server, to cost a task");
  add_yardstick(*command, "agents", "Tool loops that share a system prompt", bench::measure_agents);
  add_yardstick(*command, "fanout", "Sub-agents that fork at once from one new context",
                bench::measure_fanout);
  add_yardstick(*command, "noisy", "A person who chats while an agent floods the server",
                bench::measure_noisy);
  add_fleet(*command);
  command->callback([options, command] {
    if (command->get_subcommands().empty()) run_bench(*options);
  });
}

}  // namespace reprise
