#include "apps/reprise/inspect/explain.hpp"

#include "apps/reprise/admin_client.hpp"
#include "apps/reprise/commands.hpp"
#include "apps/reprise/inspect/explain_bodies.hpp"
#include "apps/reprise/inspect/explain_text.hpp"
#include "apps/reprise/inspect/gateway_query.hpp"
#include "apps/reprise/inspect/terminal_text.hpp"

namespace reprise {
namespace {

struct ExplainOptions {
  /// A call's id, or two files.
  std::vector<std::string> subjects;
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
  if (!options.subjects.empty() && options.subjects.back().ends_with(".toml")) {
    options.gateway.file = std::move(options.subjects.back());
    options.subjects.pop_back();
  }
  const auto print = [&](const JsonDocument& document, void (*as_text)(const Json&)) {
    options.json ? print_json(document.root()) : as_text(document.root());
  };
  const auto ask = std::bind_front(ask_each_gateway, std::cref(options));
  const std::vector<std::string>& subjects = options.subjects;
  if (options.task && !subjects.empty())
    throw Error::invalid("--task takes no call's id and no request bodies");
  if (subjects.size() == 2)
    return print(JsonDocument(compare_bodies(subjects[0], subjects[1], options.model)), print_comparison);
  if (!options.model.empty()) throw Error::invalid("--model is for comparing two request bodies");
  if (options.task) return print(ask("/reprise/tasks/", *options.task), print_task);
  if (subjects.empty()) return print(ask("/reprise/tasks", ""), print_tasks);
  if (subjects.front().ends_with(".json"))
    throw Error::invalid("give two request bodies to compare, the earlier one first");
  print(ask("/reprise/calls/", subjects.front()), print_reply);
}

}  // namespace

void add_explain(CLI::App& app) {
  const auto options = std::make_shared<ExplainOptions>();
  CLI::App* command =
      app.add_subcommand("explain", "Say why a call missed the cache, and what a task has cost");
  command
      ->add_option(
          "WHAT", options->subjects,
          "A reply's id, or two files with request bodies; with neither, the latest tasks are listed")
      ->type_name("[CALL_ID] [cluster.toml] | A.json B.json")
      ->expected(1, 2);
  command->add_option("--task", options->task, "A session's name, or a task's id")->type_name("NAME");
  command->add_option("--url", options->gateway.url, "The gateway that served it")
      ->type_name("URL")
      ->default_str("http://" + ServeOptions().http.text());
  command
      ->add_option("--secret-file", options->gateway.secret_file,
                   "For a gateway beyond loopback that has no tenants")
      ->type_name("FILE");
  command->add_option("--api-key", options->api_key, "The tenant's")
      ->type_name("KEY")
      ->envname("REPRISE_API_KEY");
  command->add_option("--model", options->model, "For two bodies: whose template and tokenizer to go by")
      ->type_name("ID|DIR");
  command->add_flag("--json", options->json, "Print JSON");
  command->callback([options] { run_explain(*options); });
}

}  // namespace reprise
