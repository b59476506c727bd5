#include "apps/reprise/inspect/explain.hpp"
#include "apps/reprise/admin_client.hpp"
#include "apps/reprise/commands.hpp"
#include "apps/reprise/inspect/terminal_text.hpp"
#include "apps/reprise/options.hpp"

namespace reprise {
namespace {

struct ExplainOptions {
  /// A call's id, or two files.
  std::vector<std::string> arguments;
  std::optional<std::string> task;
  AdminOptions gateway;
  std::string api_key;
  std::string model;
  bool json = false;
};

/// Each gateway has only its own records.
JsonDocument ask_each_gateway(const ExplainOptions& options, std::string_view route, std::string_view name) {
  const AdminClient client(options.gateway);
  for (const std::string& url : client.urls) {
    try {
      return ask_gateway(url, options.api_key.empty() ? client.key : options.api_key, route, name);
    } catch (const Error& error) {
      if (error.code() == "invalid_api_key" && options.api_key.empty())
        throw Error::invalid(url + " needs an API key; set REPRISE_API_KEY, or give --api-key");
      const bool another_may_know = error.code() == "not_found" || error.remedy() == Remedy::retry_elsewhere;
      if (!another_may_know || &url == &client.urls.back()) throw;
    }
  }
  std::unreachable();
}

void run_explain(ExplainOptions options) {
  if (!options.arguments.empty() && options.arguments.back().ends_with(".toml")) {
    options.gateway.file = std::move(options.arguments.back());
    options.arguments.pop_back();
  }
  const auto print = [&](const JsonDocument& document, void (*as_text)(const Json&)) {
    options.json ? print_json(document.root()) : as_text(document.root());
  };
  const auto ask = std::bind_front(ask_each_gateway, std::cref(options));
  const std::vector<std::string>& arguments = options.arguments;
  if (options.task && !arguments.empty())
    throw Error::invalid("--task takes no call's id and no request bodies");
  if (arguments.size() == 2)
    return print(JsonDocument(compare_bodies(arguments[0], arguments[1], options.model)), print_comparison);
  if (!options.model.empty()) throw Error::invalid("--model is for comparing two request bodies");
  if (options.task) return print(ask("/reprise/tasks/", *options.task), print_task);
  if (arguments.empty()) return print(ask("/reprise/tasks", ""), print_tasks);
  if (arguments.front().ends_with(".json"))
    throw Error::invalid("give two request bodies to compare, the earlier one first");
  print(ask("/reprise/calls/", arguments.front()), print_reply);
}

}  // namespace

void add_explain(CLI::App& app) {
  const auto options = std::make_shared<ExplainOptions>();
  CLI::App* command =
      app.add_subcommand("explain", "Explain a request's prefix cache miss and routing, or a task's cost");
  add_value(*command, "WHAT", "[CALL_ID] [cluster.toml] | A.json B.json", options->arguments,
            "A response's id, or two JSON request bodies to compare offline. With neither, list recent tasks")
      ->expected(1, 2);
  add_value(*command, "--task", "NAME", options->task, "Show the totals of this session name or task id");
  add_value(*command, "--url", "URL", options->gateway.url, "The gateway that served the request")
      ->default_str("http://" + ServeOptions().gateway.http.text());
  add_value(*command, "--secret-file", "FILE", options->gateway.secret_file,
            "The cluster's secret, for a gateway that has no tenants and is not on loopback");
  add_value(*command, "--api-key", "KEY", options->api_key, "The API key of the tenant that sent the request")
      ->envname("REPRISE_API_KEY");
  add_value(*command, "--model", "ID|PATH", options->model,
            "Compare two bodies with this model's chat template and tokenizer");
  command->add_flag("--json", options->json, "Print JSON");
  command->callback([options] { run_explain(*options); });
}

}  // namespace reprise
