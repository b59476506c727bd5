#include <fmt/format.h>

#include "apps/bench/fleet_probe.hpp"
#include "apps/bench/live_run.hpp"
#include "apps/bench/presets.hpp"
#include "apps/hub/hub.hpp"
#include "apps/net/environment.hpp"
#include "apps/node/interrupts.hpp"
#include "apps/node/machine.hpp"
#include "apps/reprise/commands.hpp"
#include "apps/reprise/measure/progress_line.hpp"
#include "apps/reprise/measure/run_output.hpp"
#include "apps/reprise/options.hpp"
#include "schema/limits.hpp"

namespace reprise {
namespace {

struct ServerOptions {
  void add_to(CLI::App& command) {
    add_value(command, "--url", "URL", given.url, "Base URL of any OpenAI-compatible server")
        ->capture_default_str();
    add_value(command, "--model", "ID", given.model,
              "Model to request (default: the first that the server lists)");
    add_value(command, "--api-key", "KEY", given.api_key, "The server's API key (default: $OPENAI_API_KEY)");
    command.add_flag("--allow-eos", allows_eos, "Do not send ignore_eos, for a server that rejects it");
  }

  void add_context_to(CLI::App& command) {
    add_count(command, "--context", context_tokens, 16, limits::model_context_tokens,
              "Maximum tokens per request, prompt plus output (default: the context length that the server "
              "reports)");
  }

  bench::Endpoint endpoint() const {
    bench::Endpoint whole = given;
    whole.ignores_eos = !allows_eos;
    if (whole.api_key.empty()) whole.api_key = environment_variable("OPENAI_API_KEY");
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
      .default_sessions = 4, .duration_s = 60, .overtime_s = 60, .longest_pause_s = 5, .max_sessions = 256};
  std::optional<uint32_t> workers;
};

bench::LiveRun run_with_progress(const BenchOptions& options, const bench::Server& server,
                                 const workload::Plan& plan, const std::string& stage,
                                 const std::stop_token& stop) {
  ProgressLine progress(ProgressLine::Where::anywhere);
  bench::LiveRun run = bench::run_live(server, plan, stop, [&](const bench::LiveProgress& now) {
    progress.show(fmt::format("{}{:.0f} of {:.0f} s: {} in flight, {} completed, {} failed, {} rejected",
                              stage, now.elapsed.count(), plan.duration.count(), now.open_calls,
                              now.answered_calls, now.failed_calls, now.refusals));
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
  machine::prepare_to_serve();  // Raises the open file limit, since each call needs a socket.
  RunOutput output(options.run);
  const auto server = bench::Server::probe(options.server.endpoint(), options.server.context_tokens, stop);
  const workload::Plan plan = options.run.plan(server.max_call_tokens());
  const auto print_result = [&]<class Outcome>(const Outcome& result, const std::optional<Error>& failure) {
    output.print(result, {{"model", server.endpoint.model}});
    output.write_page(
        workload::as_html(std::vector<workload::NamedResult<Outcome>>{{server.endpoint.model, result}}));
    if (failure) throw Error(*failure);
  };
  if (!options.run.target) {
    const bench::LiveRun run = run_with_progress(options, server, plan, "", stop);
    return print_result(run.report, run.failure);
  }

  const workload::Sweep sweep = options.run.sweep(plan, [&](const workload::Plan& own, uint32_t sessions) {
    const bench::LiveRun run =
        run_with_progress(options, server, own, fmt::format("{} sessions, ", sessions), stop);
    if (run.is_cut_short) throw Error(run.failure.value());
    return run.report;
  });
  print_result(sweep, sweep.failure);
}

/// Adds a subcommand of `bench` that takes none of its parent's options.
CLI::App& add_measurement(CLI::App& parent, const char* name, const char* help,
                          std::function<std::string(const std::stop_token&)> measure) {
  CLI::App* command = parent.add_subcommand(name, help);
  return *command->callback([command, measure = std::move(measure)] {
    refuse_options_before(*command);
    const Interrupts interrupts;
    machine::prepare_to_serve();
    print_out(measure(interrupts.source().get_token()));
  });
}

void add_fixed_workload(CLI::App& parent, const char* name, const char* help,
                        decltype(&bench::measure_agents) measure) {
  const auto server = std::make_shared<ServerOptions>();
  const auto size = std::make_shared<bench::PresetOptions>();
  CLI::App& command = add_measurement(parent, name, help, [=](const std::stop_token& stop) {
    return measure(bench::with_model(server->endpoint(), stop), *size, stop) + '\n';
  });
  server->add_to(command);
  command.option_defaults()->always_capture_default();
  add_count(command, "--seed", size->seed, 0, UINT64_MAX,
            "Seed of the prompts. Use a new one for each run, or they hit the prefix cache");
  add_count(command, "--agents", size->agents, 1, limits::sessions, "Concurrent requests or tool loops");
  add_count(command, "--turns", size->turns, 1, limits::calls_in_a_row, "Requests per tool loop");
  add_count(command, "--probes", size->probes, 1, limits::calls_in_a_row,
            "Interactive requests to time, first on an idle server and again under load");
  add_count(command, "--words", size->words, 1, limits::model_context_tokens,
            "Words in the long part of a prompt");
  add_count(command, "--append-words", size->append_words, 1, limits::model_context_tokens,
            "Words that each turn of a tool loop adds");
  add_count(command, "--reply-tokens", size->reply_tokens, 1, limits::model_context_tokens,
            "Output tokens per request");
  command.add_flag("--name-class", size->names_class,
                   "Send x-reprise-class: agent with the agents' requests");
}

void add_fleet(CLI::App& parent) {
  const auto server = std::make_shared<ServerOptions>();
  const auto probe = std::make_shared<bench::FleetProbe>();
  const auto measure = [=](const std::stop_token& stop) {
    ProgressLine progress(ProgressLine::Where::anywhere);
    return bench::measure_fleet(bench::Server::probe(server->endpoint(), server->context_tokens, stop),
                                *probe, stop, [&](const std::string& stage) { progress.show(stage); });
  };
  CLI::App& command = add_measurement(
      parent, "fleet", "Measure an idle worker's prefill and decode speed, and print a fleet file for `sim`",
      measure);
  server->add_to(command);
  server->add_context_to(command);
  add_count(command, "--depth", probe->depth_tokens, 64, limits::model_context_tokens,
            "Longest prompt to time, in tokens")
      ->capture_default_str();
  add_count(command, "--batch", probe->batch, 1, limits::sessions, "Largest decode batch to time")
      ->capture_default_str();
  add_count(command, "--rounds", probe->rounds, 1, 100, "Repetitions of each measurement")
      ->capture_default_str();

  command.option_defaults()->group("Sizes to write in the fleet file, if the server does not report them");
  add_count(command, "--workers", probe->workers, 1, limits::simulated_workers, "Number of workers");
  add_count(command, "--kv-tokens", probe->kv_tokens, 2, limits::kv_tokens,
            "KV cache size per worker, in tokens");
  add_count(command, "--host-tokens", probe->host_tokens, 0, limits::kv_tokens,
            "KV cache offloaded to host RAM per worker, in tokens");
  add_count(command, "--block-tokens", probe->block_tokens, 1, 4096,
            "Tokens per KV block (vLLM's --block-size)");
  add_count(command, "--kv-bytes-per-token", probe->kv_bytes_per_token, 1, 1U << 30,
            "KV cache bytes per token, over all layers");
  add_count(command, "--max-sequences", probe->max_sequences, 1, 4096,
            "Maximum batch size (vLLM's --max-num-seqs)");
  add_count(command, "--step-tokens", probe->step_tokens, 1, 1U << 20,
            "Maximum tokens per step (vLLM's --max-num-batched-tokens)");
}

}  // namespace

void add_bench(CLI::App& app) {
  const auto options = std::make_shared<BenchOptions>();
  CLI::App* command =
      app.add_subcommand("bench", "Benchmark any OpenAI-compatible server with agent traffic");
  options->server.add_to(*command);
  options->server.add_context_to(*command);
  options->run.add_to(*command);
  add_count(*command, "--workers", options->workers, 1, limits::simulated_workers,
            "Number of workers behind the server, to compute the cost per task");
  add_fixed_workload(*command, "agents", "Benchmark tool loops that share a system prompt",
                     bench::measure_agents);
  add_fixed_workload(*command, "fanout", "Benchmark concurrent sub-agents that share one uncached prefix",
                     bench::measure_fanout);
  add_fixed_workload(*command, "noisy", "Measure interactive TTFT while an agent floods the server",
                     bench::measure_noisy);
  add_fleet(*command);
  command->callback([options, command] {
    if (command->get_subcommands().empty()) run_bench(*options);
  });
}

}  // namespace reprise
