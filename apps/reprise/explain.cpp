#include "apps/reprise/explain.hpp"

#include "apps/reprise/commands.hpp"
#include "apps/reprise/explain_bodies.hpp"
#include "apps/reprise/explain_text.hpp"
#include "apps/reprise/gateway_query.hpp"
#include "apps/reprise/terminal_text.hpp"

namespace reprise {
namespace {

struct ExplainOptions {
  /// A call's id, or two files.
  std::vector<std::string> subjects;
  std::optional<std::string> task;
  std::string url = "http://" + ServeOptions().http.text();
  std::string api_key;
  std::string model;
  bool json = false;
};

void run_explain(const ExplainOptions& options) {
  const auto print = [&](const JsonDocument& document, void (*as_text)(const Json&)) {
    options.json ? print_json(document.root()) : as_text(document.root());
  };
  const auto ask = [&](std::string_view route, std::string_view name) {
    try {
      return ask_gateway(options.url, options.api_key, route, name);
    } catch (const Error& error) {
      if (error.code() != "invalid_api_key" || !options.api_key.empty()) throw;
      throw Error::invalid(options.url + " needs an API key; set REPRISE_API_KEY, or give --api-key");
    }
  };

  const std::vector<std::string>& subjects = options.subjects;
  if (subjects.size() == 2)
    return print(JsonDocument(compare_bodies(subjects[0], subjects[1], options.model)), print_comparison);
  if (!options.model.empty()) throw Error::invalid("--model is for comparing two request bodies");
  if (options.task) return print(ask("/reprise/tasks/", *options.task), print_task);
  if (subjects.empty()) return print(ask("/reprise/tasks", {}), print_tasks);
  if (subjects.front().ends_with(".json"))
    throw Error::invalid("give two request bodies to compare, the earlier one first");
  print(ask("/reprise/calls/", subjects.front()), print_reply);
}

}  // namespace

void add_explain(CLI::App& app) {
  const auto options = std::make_shared<ExplainOptions>();
  CLI::App* command =
      app.add_subcommand("explain", "Say why a call missed the cache, and what a task has cost");
  CLI::Option* subjects =
      command
          ->add_option(
              "WHAT", options->subjects,
              "A reply's id, or two files with request bodies; with neither, the latest tasks are listed")
          ->type_name("CALL_ID | A.json B.json")
          ->expected(1, 2);
  command->add_option("--task", options->task, "A session's name, or a task's id")
      ->type_name("NAME")
      ->excludes(subjects);
  command->add_option("--url", options->url, "The gateway that served it")
      ->type_name("URL")
      ->capture_default_str();
  command->add_option("--api-key", options->api_key, "The tenant's")
      ->type_name("KEY")
      ->envname("REPRISE_API_KEY");
  command->add_option("--model", options->model, "For two bodies: whose template and tokenizer to go by")
      ->type_name("ID|DIR");
  command->add_flag("--json", options->json, "Print JSON");
  command->callback([options] { run_explain(*options); });
}

}  // namespace reprise
