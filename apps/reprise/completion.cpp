#include "apps/reprise/completion.hpp"

#include <fmt/ranges.h>

#include <map>

namespace reprise {
namespace {

struct Words {
  std::vector<std::string> commands;
  std::vector<std::string> flags;
  /// The options that take a value.
  std::vector<std::string> valued;
};

/// By path, such as `/sim/faults`.
using Vocabulary = std::map<std::string, Words>;

void collect_words(const CLI::App& command, const std::string& path, Vocabulary& vocabulary) {
  Words& words = vocabulary[path];
  for (const CLI::Option* option : command.get_options()) {
    for (const std::string& name : option->get_lnames())
      (option->get_items_expected_max() > 0 ? words.valued : words.flags).push_back("--" + name);
  }
  for (const CLI::App* below : command.get_subcommands({})) {
    words.commands.push_back(below->get_name());
    collect_words(*below, path + "/" + below->get_name(), vocabulary);
  }
}

/// For a value, and where no word fits, the shell completes a file's name.
void print_completion(const CLI::App& app) {
  Vocabulary vocabulary;
  collect_words(app, "", vocabulary);
  std::string cases;
  for (const auto& [path, words] : vocabulary) {
    cases += fmt::format("      '{}') commands='{}' flags='{}' valued='{}' ;;\n", path,
                         fmt::join(words.commands, " "), fmt::join(words.flags, " "),
                         fmt::join(words.valued, " "));
  }
  fmt::print(R"script(_reprise() {{
  local at='' word commands flags valued index
  COMPREPLY=()
  for ((index = 1; index <= COMP_CWORD; index++)); do
    case $at in
{}    esac
    word=${{COMP_WORDS[index]}}
    if ((index == COMP_CWORD)); then
      if [[ $word == -* ]]; then commands="$flags $valued"; fi
      mapfile -t COMPREPLY < <(compgen -W "$commands" -- "$word")
    elif [[ " $valued " == *" $word "* ]]; then
      ((index++))
    elif [[ " $commands " == *" $word "* ]]; then
      at=$at/$word
    fi
  done
}}
complete -o default -F _reprise reprise
)script",
             cases);
}

}  // namespace

void add_completion(CLI::App& app) {
  app.add_subcommand("completion", "Print a script with which bash completes commands and options")
      ->callback([&app] { print_completion(app); });
}

}  // namespace reprise
