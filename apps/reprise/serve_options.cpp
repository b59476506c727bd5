#include "apps/reprise/serve_options.hpp"

#include <fmt/format.h>

#include "apps/node/extensions.hpp"
#include "apps/reprise/commands.hpp"
#include "apps/reprise/options.hpp"
#include "schema/limits.hpp"
#include "schema/tuning.hpp"
#include "schema/util/byte_size.hpp"

namespace reprise {
namespace {

CLI::Option* add_size_option(CLI::App& command, const char* name, uint64_t& bytes, const char* help) {
  const auto read = [name, &bytes](const std::string& text) {
    try {
      bytes = parse_byte_size(text);
    } catch (const Error& error) {
      throw Error::invalid(std::string(name) + " " + error.what());
    }
  };
  return command.add_option_function<std::string>(name, read, help)
      ->type_name("SIZE")
      ->default_str(bytes == 0 ? "" : format_byte_size(bytes));
}

void add_cache_options(CLI::App& command, ShardSpec& shard) {
  CLI::Option* folder =
      command.add_option("--cache-dir", shard.folder, "Keeps cached blocks here too, through restarts")
          ->type_name("DIR")
          ->check([](const std::string& path) { return path.empty() ? "is empty; write a path" : ""; });
  add_size_option(command, "--cache-size", shard.disk_bytes, "The most that the folder holds")->needs(folder);
  add_size_option(command, "--cache-ram", shard.ram_bytes, "Memory in front of the folder")->needs(folder);
}

void add_price_options(CLI::App& command, Prices& prices) {
  const auto add_price = [&](const char* name, std::optional<double>& rate, const char* help) {
    add_number(command, name, rate, 0, limits::highest_price, help)->type_name("PRICE");
  };
  add_price("--price-input", prices.rates.input, "For a million prompt tokens that are computed");
  add_price("--price-cached-input", prices.rates.cached_input,
            "For a million that are cached (default: the same)");
  add_price("--price-output", prices.rates.output, "For a million tokens of replies");
  add_price("--price-device-hour", prices.rates.device_hour, "For an hour of a worker's device");
  command.add_option("--currency", prices.currency, "What the prices are in")
      ->type_name("NAME")
      ->capture_default_str();
}

void add_access_options(CLI::App& command, ServeOptions& options) {
  const auto naming = [](const char* flag, auto use) {
    return [=](const std::string& text) {
      try {
        use(text);
      } catch (const Error& error) {
        throw Error::invalid(fmt::format("{} {}", flag, error.what()));
      }
    };
  };
  command
      .add_option("--secret-file", options.secret_file,
                  "For the admin routes (default: a secret of this user's own)")
      ->type_name("FILE");
  CLI::Option* tenants =
      command
          .add_option_function<std::string>(
              "--tenants",
              [&options](const std::string& file) { options.tenants = TenantSpec::in_file(file); },
              "API keys, weights and limits, reloaded as it changes")
          ->type_name("FILE")
          ->check(existing_file());
  const auto use_key = [&options](const std::string& key) {
    options.tenants = TenantSpec::with_one_key(key);
  };
  command
      .add_option_function<std::string>(
          "--api-key", naming("--api-key", use_key),
          "The one key that callers need. Give sha256:DIGEST to keep it out of `ps`")
      ->type_name("KEY")
      ->excludes(tenants);
  const auto add_sites = [&](const char* flag, auto allow, const char* type, const char* help) {
    const auto use = naming(flag, std::bind_front(allow, &options.sites));
    const auto use_each = [use](const std::vector<std::string>& sites) { std::ranges::for_each(sites, use); };
    command.add_option_function<std::vector<std::string>>(flag, use_each, help)
        ->type_name(type)
        ->allow_extra_args(false);
  };
  add_sites("--allow-host", &AllowedSites::allow_host, "NAME",
            "Another name that callers reach loopback by, such as a proxy's");
  add_sites("--allow-origin", &AllowedSites::allow_origin, "URL", "A site whose pages may call, by CORS");
}

void add_upstream_options(CLI::App& command, ServeOptions& options) {
  constexpr const char* group = "In front of vLLM, SGLang or llama-server";
  UpstreamSpec& upstreams = options.upstreams;
  command
      .add_option("--upstream", upstreams.lines,
                  "An engine to route to, in place of built-in workers. dns+http://NAME:PORT is every "
                  "address of NAME")
      ->type_name("URL")
      ->group(group);
  command.add_option("--upstream-file", upstreams.file, "More of them, a line for each; it is watched")
      ->type_name("FILE")
      ->group(group);
  const auto add_setting = [&](const char* flag, const char* key, const char* type, const char* help) {
    const auto set = [&upstreams, key](const std::string& value) { upstreams.defaults.set(key, value); };
    command.add_option_function<std::string>(flag, set, help)->type_name(type)->group(group);
  };
  add_setting("--upstream-key-file", "api_key_file", "FILE",
              "Their API key (default: $REPRISE_UPSTREAM_KEY)");
  add_setting("--upstream-ca-file", "ca_file", "FILE",
              "The authorities to trust for TLS (default: the system's)");
  add_setting("--kv-events", "kv_events", "PORT", "Where each publishes its KV events");
  add_setting("--kv-replay", "kv_replay", "PORT", "Where each replays them");
  add_setting("--tokenizer", "tokenizer", "ID|DIR", "For KV events (default: that of the engine's model)");
  const auto use_all = [&options] {
    options.router.settings = Settings::parse("spare_engine = false", "--no-spare-engine");
  };
  command
      .add_flag_callback("--no-spare-engine", use_all,
                         "Lets a flood's long prompts take every engine, even while people are about")
      ->group(group);
  const auto read_aliases = [&options](const std::vector<std::string>& rules) {
    for (const std::string& rule : rules) {
      const size_t equals = rule.find('=');
      if (equals == 0 || equals == std::string::npos || equals + 1 == rule.size())
        throw Error::invalid("--alias must be PATTERN=MODEL, not " + in_quotes(rule));
      options.aliases.push_back({rule.substr(0, equals), rule.substr(equals + 1)});
    }
  };
  command
      .add_option_function<std::vector<std::string>>("--alias", read_aliases,
                                                     "Another name for a model; * is any text")
      ->type_name("PATTERN=MODEL")
      ->group(group);
}

/// A flag that would do nothing is a mistake.
void check_workers_kind(const CLI::App& command, ServeOptions& options) {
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
  refuse({"--workers", "--threads", "--kv-tokens", "--host-tokens", "--cache-dir", "--always-fetch",
          "--person-step-ms", "--max-sequences", "--device", "--prefill-workers", "--draft-tokens"},
         "is for built-in workers, and with --upstream there are none");
  if (command.count("--model") > 0) options.upstreams.defaults.model = options.worker.model;
}

}  // namespace

void add_serve(CLI::App& app) {
  const auto options = std::make_shared<ServeOptions>();
  WorkerSpec& worker = options->worker;
  CLI::App* command = app.add_subcommand("serve", "Serve a model over HTTP, from this one process");
  command
      ->add_option("MODEL,--model", worker.model,
                   "A Hugging Face id, or a folder; or the one of the upstreams' models to serve")
      ->type_name("ID|DIR")
      ->capture_default_str();
  add_count(*command, "--workers", options->workers, 1, limits::served_workers,
            "Those on one device share the weights (default: one for each GPU, or one)");
  add_count(*command, "--prefill-workers", options->prefill_workers, 0, limits::served_workers - 1,
            "So many of them only compute long prompts for the others, which decode");
  add_count(*command, "--threads", worker.threads, 1, limits::cpu_threads,
            "For each worker on the CPU (default: the cores, divided among them)");
  add_count(*command, "--kv-tokens", worker.kv_tokens, tuning::block_tokens, limits::kv_tokens,
            "The size of each worker's KV pool (default: what a GPU has free; on the CPU, 65,536 or the "
            "model's context, as memory allows)");
  add_count(*command, "--host-tokens", worker.host_tokens, 0, limits::kv_tokens,
            "Each worker's host tier, for what its pool evicts (default: on a GPU, as much as the pool, as "
            "memory allows; on the CPU, what --kv-tokens leaves of its default)");
  add_cache_options(*command, options->shard);
  command->add_flag("--always-fetch", worker.always_fetch,
                    "Wait for cached blocks even where computing seems faster");
  command->add_option("--policy", options->router.policy, "How to choose a call's worker")
      ->check(one_of({built_in_policies.begin(), built_in_policies.end()}))
      ->capture_default_str();
  add_count(*command, "--person-step-ms", worker.person_step_ms, 1, limits::person_step_ms,
            "The longest step while interactive calls are about (default: from the device's speed)");
  add_count(*command, "--max-sequences", worker.max_sequences, 1, limits::max_sequences,
            "The most that a worker runs at once")
      ->capture_default_str();
  add_count(*command, "--draft-tokens", worker.draft_tokens, 0, limits::draft_tokens,
            "The most to guess ahead of a reply from its context (default: 15 on the CPU, 0 on a GPU)");
  const auto read_device = [&worker](const std::string& text) {
    const auto device = Device::parse(text);
    if (!device) throw Error::invalid("--device must be cpu or cuda:N, not " + in_quotes(text));
    worker.device = *device;
  };
  command
      ->add_option_function<std::string>("--device", read_device,
                                         "For every worker (default: the GPUs, or the CPU if there is none)")
      ->type_name("cpu|cuda:N");
  command->add_option("--host", options->http.host, "The address to listen on")->capture_default_str();
  add_count(*command, "--port", options->http.port, 0, 65535, "0 takes any free port")->capture_default_str();
  add_access_options(*command, *options);
  add_price_options(*command, options->prices);
  add_size_option(*command, "--session-memory", options->session_bytes,
                  "For idle sessions (default: an eighth of the machine's)");
  add_count(*command, "--drain-s", options->drain_s, 1, limits::longest_setting_s,
            "How long replies may go on after SIGTERM")
      ->capture_default_str();
  command
      ->add_option("--record-trace", options->trace_file,
                   "Appends each call, without its text, for `sim` to replay")
      ->type_name("FILE");
  add_upstream_options(*command, *options);
  command->callback([options, command] {
    check_workers_kind(*command, *options);
    serve(*options);
  });
}

}  // namespace reprise
