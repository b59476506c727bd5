#include <fmt/ranges.h>

#include <map>

#include "apps/reprise/commands.hpp"

namespace reprise {
namespace {

struct Words {
  std::vector<std::string> commands;
  std::vector<std::string> flags;
  /// The options that take a value.
  std::vector<std::string> valued;
};

/// Keyed by a command's path, such as `/sim/faults`.
using WordsByCommand = std::map<std::string, Words>;

void collect_words(const CLI::App& command, const std::string& path, WordsByCommand& by_command) {
  Words& words = by_command[path];
  for (const CLI::Option* option : command.get_options()) {
    for (const std::string& name : option->get_lnames())
      (option->get_items_expected_max() > 0 ? words.valued : words.flags).push_back("--" + name);
  }
  for (const CLI::App* subcommand : command.get_subcommands({})) {
    words.commands.push_back(subcommand->get_name());
    collect_words(*subcommand, path + "/" + subcommand->get_name(), by_command);
  }
}

/// For an option's value, and where nothing matches, bash falls back to file names.
void print_completion(const CLI::App& app) {
  WordsByCommand by_command;
  collect_words(app, "", by_command);
  std::string cases;
  for (const auto& [path, words] : by_command) {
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
  app.add_subcommand("completion", "Print a bash completion script")->callback([&app] {
    print_completion(app);
  });
}

}  // namespace reprise
