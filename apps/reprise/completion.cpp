#include "apps/reprise/completion.hpp"

#include <fmt/ranges.h>

#include <map>
#include <ranges>

namespace reprise {
namespace {

/// By path, such as `/sim/faults`: the words that may follow.
using Vocabulary = std::map<std::string, std::vector<std::string>>;

void collect_words(const CLI::App& command, const std::string& path, Vocabulary& vocabulary) {
  std::vector<std::string>& words = vocabulary[path];
  for (const CLI::Option* option : command.get_options()) {
    for (const std::string& name : option->get_lnames()) words.push_back("--" + name);
  }
  for (const CLI::App* below : command.get_subcommands({})) {
    words.push_back(below->get_name());
    collect_words(*below, path + "/" + below->get_name(), vocabulary);
  }
}

/// Where no word fits, the shell completes a file's name.
void print_completion(const CLI::App& app) {
  Vocabulary vocabulary;
  collect_words(app, "", vocabulary);
  std::string cases;
  for (const auto& [path, words] : vocabulary)
    cases += fmt::format("    '{}') words='{}' ;;\n", path, fmt::join(words, " "));
  fmt::print(R"script(_reprise() {{
  local at='' word words index current=${{COMP_WORDS[COMP_CWORD]}}
  for ((index = 1; index < COMP_CWORD; index++)); do
    word=${{COMP_WORDS[index]}}
    case $at/$word in {}) at=$at/$word ;; esac
  done
  case $at in
{}  esac
  if [[ -n $at && -z $current ]]; then words=''; fi
  COMPREPLY=($(compgen -W "$words" -- "$current"))
}}
complete -o default -F _reprise reprise
)script",
             fmt::join(vocabulary | std::views::keys | std::views::drop(1), " | "), cases);
}

}  // namespace

void add_completion(CLI::App& app) {
  app.add_subcommand("completion", "Print a script with which bash completes commands and options")
      ->callback([&app] { print_completion(app); });
}

}  // namespace reprise
