#include <CLI/CLI.hpp>

#include "apps/reprise/commands.hpp"
#include "apps/reprise/options.hpp"

namespace reprise {
namespace {

void add_file_command(CLI::App& app, const char* name, const char* help, void (*run)(const std::string&)) {
  const auto file = std::make_shared<std::string>();
  CLI::App* command = app.add_subcommand(name, help);
  command->add_option("FILE", *file, "The cluster file")->required();
  command->callback([file, run] { run(*file); });
}

void add_node(CLI::App& app) {
  const auto options = std::make_shared<NodeOptions>();
  CLI::App* command = app.add_subcommand("node", "Run one node of a cluster");
  command->add_option("FILE", options->file, "The cluster file")->required();
  command->add_option("NAME", options->name, "The node's name in the cluster file")->required();
  add_value(*command, "--as", "NAME", options->name_override,
            "Run under this name, so that many nodes can start from one section of the file");
  add_value(*command, "--listen", "HOST:PORT", options->listen,
            "Listen here instead of at the file's address");
  add_value(*command, "--join", "HOST:PORT", options->join, "Join a running cluster through this node")
      ->allow_extra_args(false);
  command->add_flag("--detach", options->detach, "Go into the background once the node is up");
  command->callback([options] { run_node(*options); });
}

void add_admin_options(CLI::App& command, AdminOptions& options) {
  command.add_option("FILE", options.file, "Cluster file to read the gateway's URL and the secret from");
  add_value(command, "--url", "URL", options.url, "The gateway's URL (default: http://127.0.0.1:8080)");
  add_value(command, "--secret-file", "FILE", options.secret_file,
            "The cluster's secret, for a gateway that has tenants or is not on loopback");
}

void add_status(CLI::App& app) {
  const auto options = std::make_shared<AdminOptions>();
  CLI::App* command =
      app.add_subcommand("status", "Show nodes, worker load, TTFT and the prefix cache hit rate");
  add_admin_options(*command, *options);
  CLI::Option* json = command->add_flag("--json", options->json, "Print JSON");
  const CLI::Option* link = command->add_flag("--link", "Print the dashboard's URL")->excludes(json);
  command->callback([options, link] { link->empty() ? status(*options) : print_dashboard_link(*options); });
}

void add_traffic(CLI::App& app) {
  const auto options = std::make_shared<AdminOptions>();
  CLI::App* command = app.add_subcommand("traffic", "Summarize recent requests and recommend settings");
  add_admin_options(*command, *options);
  command->add_flag("--json", options->json, "Print JSON");
  command->callback([options] { traffic(*options); });
}

void add_drain(CLI::App& app) {
  const auto options = std::make_shared<AdminOptions>();
  const auto name = std::make_shared<std::string>();
  CLI::App* command = app.add_subcommand("drain", "Hand off a worker's requests and KV cache, then stop it");
  command->add_option("NAME", *name, "A worker, another actor or a whole node, as `status` names it")
      ->required();
  add_admin_options(*command, *options);
  command->callback([name, options] { drain(*name, *options); });
}

int run(int argc, char** argv) {
  CLI::App app("Reprise serves language models to agents.", "reprise");
  app.set_version_flag("--version", "reprise " REPRISE_VERSION);
  app.require_subcommand(1);
  add_serve(app);
  add_file_command(app, "check", "Validate a cluster file", check);
  add_file_command(app, "up", "Start a cluster's nodes, locally or over ssh", up);
  add_file_command(app, "down", "Stop a cluster's nodes", down);
  add_node(app);
  add_status(app);
  add_drain(app);
  add_traffic(app);
  add_explain(app);
  add_sim(app);
  add_bench(app);
  add_completion(app);
  add_examples(app);
  try {
    app.parse(argc, argv);
    return 0;
  } catch (const CLI::RuntimeError& outcome) {
    return outcome.get_exit_code();
  } catch (const CLI::Success& help_or_version) {
    return app.exit(help_or_version);
  } catch (const CLI::ParseError& error) {
    std::cerr << (argc == 1 ? app.help() : "reprise: " + describe_parse_error(app, error) + '\n');
    return 2;
  }
}

}  // namespace
}  // namespace reprise

int main(int argc, char** argv) {
  try {
    return reprise::run(argc, argv);
  } catch (const std::exception& failure) {
    const auto* error = dynamic_cast<const reprise::Error*>(&failure);
    if (error != nullptr && error->code() == "cancelled") return 130;  // As a shell reports Ctrl-C.
    std::fflush(stdout);
    std::cerr << "reprise: " << failure.what() << '\n';
    return 1;
  }
}
