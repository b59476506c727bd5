#pragma once

#include <CLI/CLI.hpp>
#include <string>
#include <vector>

/// Validators that the subcommands share. Each error message is printed after the option's name.
namespace reprise {

CLI::Validator whole_number_within(uint64_t min, uint64_t max);
CLI::Validator number_within(double min, double max);
CLI::Validator one_of(std::vector<std::string> choices);
CLI::Validator existing_file();

CLI::Option* add_count(CLI::App& command, const char* name, auto& count, uint64_t min, uint64_t max,
                       const std::string& help) {
  return command.add_option(name, count, help)->check(whole_number_within(min, max))->type_name("N");
}

CLI::Option* add_number(CLI::App& command, const char* name, auto& number, double min, double max,
                        const std::string& help) {
  return command.add_option(name, number, help)->check(number_within(min, max))->type_name("N");
}

/// Throws an `Error` if an option was given to the parent command, where it would have no effect.
void refuse_options_before(const CLI::App& command);

/// Says what is wrong with a command line that `app` failed to parse, and how to fix it.
std::string describe_parse_error(const CLI::App& app, const CLI::ParseError& error);

}  // namespace reprise
