#include <fmt/format.h>

#include "apps/node/built_in_policies.hpp"
#include "apps/reprise/commands.hpp"
#include "apps/reprise/options.hpp"
#include "schema/limits.hpp"
#include "schema/tuning.hpp"
#include "schema/util/byte_size.hpp"

namespace reprise {
namespace {

/// Wraps a parser of a flag's value, so that its errors begin with the flag.
auto with_flag_in_errors(const char* flag, auto parse) {
  return [=](const std::string& text) {
    try {
      parse(text);
    } catch (const Error& error) {
      throw Error::invalid(fmt::format("{} {}", flag, error.what()));
    }
  };
}

CLI::Option* add_size_option(CLI::App& command, const char* name, uint64_t& bytes, const char* help) {
  const auto read = [&bytes](const std::string& text) { bytes = parse_byte_size(text); };
  return add_parsed(command, name, "SIZE", with_flag_in_errors(name, read), help)
      ->default_str(bytes == 0 ? "" : format_byte_size(bytes));
}

/// Lists the options that are added next under this heading of `--help`.
CLI::App& in_group(CLI::App& command, const char* heading) {
  command.option_defaults()->group(heading);
  return command;
}

void add_worker_options(CLI::App& command, ServeOptions& options) {
  WorkerSpec& worker = options.worker;
  const auto read_device = [&worker](const std::string& text) {
    const auto device = Device::parse(text);
    if (!device) throw Error::invalid("--device must be cpu or cuda:N, not " + in_quotes(text));
    worker.device = *device;
  };
  add_parsed(command, "--device", "cpu|cuda:N", read_device,
             "Run every worker on this device (default: all GPUs, or the CPU if there is none)");
  add_count(command, "--workers", options.workers, 1, limits::served_workers,
            "Number of model replicas. Those on one device share the weights (default: 1 per GPU, or 1 on "
            "the CPU)");
  add_count(command, "--prefill-workers", options.prefill_workers, 0, limits::served_workers - 1,
            "Prefill/decode disaggregation: N of the workers only prefill long prompts, and the rest decode")
      ->capture_default_str();
  add_count(command, "--threads", worker.threads, 1, limits::cpu_threads,
            "Threads per CPU worker (default: cores / workers)");
  add_count(command, "--max-sequences", worker.max_sequences, 1, limits::max_sequences,
            "Maximum batch size per worker (vLLM's --max-num-seqs)")
      ->capture_default_str();
  add_count(command, "--draft-tokens", worker.draft_tokens, 0, limits::draft_tokens,
            "N-gram speculative decoding: maximum draft tokens per step, or 0 for none (default: 15 on the "
            "CPU, 0 on a GPU)");
  add_count(command, "--person-step-ms", worker.person_step_ms, 1, limits::person_step_ms,
            "Maximum step time under interactive traffic. Lower values cut TTFT and inter-token latency but "
            "slow prefill (default: 8 x the fastest decode step, at least 25)");
}

void add_gateway_options(CLI::App& command, ServeOptions& options) {
  command.add_option("--host", options.gateway.http.host, "Address to listen on")->capture_default_str();
  add_count(command, "--port", options.gateway.http.port, 0, 65535, "Port to listen on; 0 picks a free one")
      ->capture_default_str();
  command
      .add_option("--policy", options.router.policy,
                  "Routing policy. reprise weighs prefix cache hits against load; session keeps each session "
                  "on one worker")
      ->check(one_of(built_in_policy_names()))
      ->capture_default_str();
  add_size_option(command, "--session-memory", options.gateway.session_bytes,
                  "Gateway memory for the histories of idle sessions (default: RAM / 8)");
  add_count(command, "--drain-s", options.drain_s, 1, limits::longest_setting_s,
            "Seconds that running requests get to finish after SIGTERM")
      ->capture_default_str();
  add_value(command, "--record-trace", "FILE", options.gateway.trace_file,
            "Append each request's timing, lengths and block hashes, but no text, for `sim` to replay");
}

void add_cache_options(CLI::App& command, ServeOptions& options) {
  WorkerSpec& worker = options.worker;
  ShardSpec& shard = options.shard;
  add_count(command, "--kv-tokens", worker.kv_tokens, tuning::block_tokens, limits::kv_tokens,
            "KV cache size per worker, in tokens (default on a GPU: (free memory - 1 GiB) / workers on that "
            "GPU; on the CPU: max(65,536, context length), up to (RAM - weights) / 2 / workers)");
  add_value(command, "--kv-bits", "N", worker.kv_bits,
            "Bits for each number in the KV cache. 8 halves its memory at a small cost in accuracy, on the "
            "CPU only")
      ->check(one_of({"8", "16"}))
      ->capture_default_str();
  add_count(
      command, "--host-tokens", worker.host_tokens, 0, limits::kv_tokens,
      "Host RAM per worker for offloading evicted KV blocks, in tokens (default on a GPU: --kv-tokens, "
      "up to RAM / 4 / workers; on the CPU: max(0, D - N), where N is --kv-tokens and D is its default)");
  command.add_flag("--always-fetch", worker.always_fetch,
                   "Always fetch cached KV blocks, even if recomputing them is predicted to be faster");
  CLI::Option* folder =
      add_value(command, "--cache-dir", "DIR", shard.folder,
                "Also store the prefix cache in this folder, so that it survives restarts")
          ->check([](const std::string& path) { return path.empty() ? "is empty; write a path" : ""; });
  add_size_option(command, "--cache-size", shard.disk_bytes, "Maximum size of the folder")->needs(folder);
  add_size_option(command, "--cache-ram", shard.ram_bytes, "Size of the RAM cache in front of the folder")
      ->needs(folder);
}

void add_price_options(CLI::App& command, Prices& prices) {
  const auto add_price = [&](const char* name, std::optional<double>& rate, const char* help) {
    add_number(command, name, rate, 0, limits::highest_price, help)->type_name("PRICE");
  };
  add_price("--price-input", prices.rates.input, "Per million uncached prompt tokens");
  add_price("--price-cached-input", prices.rates.cached_input,
            "Per million cached prompt tokens (default: --price-input)");
  add_price("--price-output", prices.rates.output, "Per million output tokens");
  add_price("--price-device-hour", prices.rates.device_hour, "Per hour of a worker's GPU or CPU");
  add_value(command, "--currency", "NAME", prices.currency, "Currency of the prices")->capture_default_str();
}

void add_access_options(CLI::App& command, ServeOptions& options) {
  add_value(command, "--secret-file", "FILE", options.secret_file,
            "Secret that protects the admin routes (default: one generated for this user)");
  const auto use_file = [&options](const std::string& file) { options.tenants = TenantSpec::in_file(file); };
  CLI::Option* tenants =
      add_parsed(command, "--tenants", "FILE", use_file,
                 "TOML file of tenants with their API keys, weights and limits; reloaded when it changes")
          ->check(existing_file());
  const auto use_key = [&options](const std::string& key) {
    options.tenants = TenantSpec::with_one_key(key);
  };
  add_parsed(command, "--api-key", "KEY", with_flag_in_errors("--api-key", use_key),
             "Require this API key. Give sha256:DIGEST to keep the key out of `ps`")
      ->excludes(tenants);
  const auto add_sites = [&](const char* flag, auto allow, const char* type, const char* help) {
    const auto use = with_flag_in_errors(flag, std::bind_front(allow, &options.gateway.sites));
    const auto use_each = [use](const std::vector<std::string>& sites) { std::ranges::for_each(sites, use); };
    add_parsed<std::vector<std::string>>(command, flag, type, use_each, help)->allow_extra_args(false);
  };
  add_sites("--allow-host", &AllowedSites::allow_host, "NAME",
            "On loopback, also accept this Host header, such as a reverse proxy's");
  add_sites("--allow-origin", &AllowedSites::allow_origin, "URL", "Allow CORS requests from this origin");
}

void add_upstream_options(CLI::App& command, ServeOptions& options) {
  UpstreamSpec& upstreams = options.upstreams;
  add_value(command, "--upstream", "URL", upstreams.lines,
            "Route to this engine instead of built-in workers. dns+http://NAME:PORT routes to every "
            "address of NAME");
  add_value(command, "--upstream-file", "FILE", upstreams.file,
            "File with one upstream URL per line; reloaded when it changes");
  const auto add_setting = [&](const char* flag, const char* key, const char* type, const char* help) {
    const auto set = [&upstreams, key](const std::string& value) { upstreams.defaults.set(key, value); };
    add_parsed(command, flag, type, set, help);
  };
  add_setting("--upstream-key-file", "api_key_file", "FILE",
              "File with the upstreams' API key (default: $REPRISE_UPSTREAM_KEY)");
  add_setting("--upstream-ca-file", "ca_file", "FILE",
              "CA certificates for the upstreams' TLS (default: the system's)");
  add_setting("--kv-events", "kv_events", "PORT",
              "ZeroMQ port on which each upstream publishes KV cache events");
  add_setting("--kv-replay", "kv_replay", "PORT", "ZeroMQ port on which each upstream replays missed events");
  add_setting("--tokenizer", "tokenizer", "ID|PATH",
              "Tokenizer for matching prompts to KV cache events (default: that of the upstream's model)");
  const auto use_all = [&options] {
    options.router.settings = Settings::parse("spare_engine = false", "--no-spare-engine");
  };
  command.add_flag_callback("--no-spare-engine", use_all,
                            "Let a busy agent's long prompts use every upstream. By default one stays free "
                            "of them for 60 s after an interactive request, to keep its TTFT low");
  const auto read_aliases = [&options](const std::vector<std::string>& rules) {
    for (const std::string& rule : rules) {
      const size_t equals = rule.find('=');
      if (equals == 0 || equals == std::string::npos || equals + 1 == rule.size())
        throw Error::invalid("--alias must be PATTERN=MODEL, not " + in_quotes(rule));
      options.aliases.push_back({rule.substr(0, equals), rule.substr(equals + 1)});
    }
  };
  add_parsed<std::vector<std::string>>(
      command, "--alias", "PATTERN=MODEL", read_aliases,
      "Serve MODEL to requests whose model name matches PATTERN; * is a wildcard");
}

/// Rejects the flags that have no effect on the chosen kind of worker, built-in or upstream.
void reject_unused_flags(const CLI::App& command, ServeOptions& options) {
  const auto refuse = [&](std::initializer_list<const char*> flags, std::string_view why) {
    for (const char* flag : flags) {
      if (command.count(flag) > 0) throw Error::invalid(fmt::format("{} {}", flag, why));
    }
  };
  if (options.upstreams.empty()) {
    return refuse({"--upstream-key-file", "--upstream-ca-file", "--kv-events", "--kv-replay", "--tokenizer",
                   "--no-spare-engine"},
                  "needs --upstream or --upstream-file");
  }
  refuse(
      {"--workers", "--threads", "--kv-tokens", "--kv-bits", "--host-tokens", "--cache-dir", "--always-fetch",
       "--person-step-ms", "--max-sequences", "--device", "--prefill-workers", "--draft-tokens"},
      "is for built-in workers, and with --upstream there are none");
  if (command.count("--model") > 0) options.upstreams.defaults.model = options.worker.model;
}

}  // namespace

void add_serve(CLI::App& app) {
  const auto options = std::make_shared<ServeOptions>();
  CLI::App* command =
      app.add_subcommand("serve", "Serve a model over the OpenAI and Anthropic APIs, from one process");
  add_value(*command, "MODEL,--model", "ID|PATH", options->worker.model,
            "Hugging Face id (owner/name:Q4_K_M for GGUF), folder or GGUF file. With --upstream, which of "
            "the upstreams' models to serve")
      ->capture_default_str();
  add_worker_options(in_group(*command, "Built-in workers"), *options);
  add_cache_options(in_group(*command, "KV cache of built-in workers"), *options);
  add_upstream_options(in_group(*command, "Upstreams (vLLM, SGLang or llama-server)"), *options);
  add_gateway_options(in_group(*command, "Gateway and router"), *options);
  add_access_options(in_group(*command, "Access control"), *options);
  add_price_options(in_group(*command, "Prices, for cost reports"), options->prices);
  command->callback([options, command] {
    reject_unused_flags(*command, *options);
    serve(*options);
  });
}

}  // namespace reprise
