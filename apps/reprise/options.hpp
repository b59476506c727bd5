#pragma once

#include <CLI/CLI.hpp>
#include <string>
#include <vector>

/// The kinds of option that the subcommands share, so that they complain alike. A check's complaint is to
/// follow the option's name.
namespace reprise {

CLI::Validator whole_number_within(uint64_t least, uint64_t most);
CLI::Validator number_within(double least, double most);
CLI::Validator one_of(std::vector<std::string> choices);
CLI::Validator existing_file();

CLI::Option* add_count(CLI::App& command, const char* name, auto& count, uint64_t least, uint64_t most,
                       const std::string& help) {
  return command.add_option(name, count, help)->check(whole_number_within(least, most))->type_name("N");
}

CLI::Option* add_number(CLI::App& command, const char* name, auto& number, double least, double most,
                        const std::string& help) {
  return command.add_option(name, number, help)->check(number_within(least, most))->type_name("N");
}

/// Throws an `Error` if an option was given to the command above this one, where it would do nothing.
void refuse_options_before(const CLI::App& command);

/// What is wrong with the command line that `app` has failed to parse, and the mend.
std::string describe_misuse(const CLI::App& app, const CLI::ParseError& error);

}  // namespace reprise
