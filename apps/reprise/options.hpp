#pragma once

#include <CLI/CLI.hpp>
#include <string>
#include <vector>

/// Options and validators that the subcommands share. A validator's message is printed after the option's
/// name.
namespace reprise {

CLI::Validator whole_number_within(uint64_t min, uint64_t max);
CLI::Validator number_within(double min, double max);
CLI::Validator one_of(std::vector<std::string> choices);
CLI::Validator existing_file();

/// `placeholder` stands for the value in the help, as in `--fleet FILE`.
CLI::Option* add_value(CLI::App& command, const char* name, const char* placeholder, auto& value,
                       const std::string& help) {
  return command.add_option(name, value, help)->type_name(placeholder);
}

/// The same, but the value's text is passed to `parse`.
template <class Text = std::string>
CLI::Option* add_parsed(CLI::App& command, const char* name, const char* placeholder, auto parse,
                        const std::string& help) {
  return command.add_option_function<Text>(name, parse, help)->type_name(placeholder);
}

CLI::Option* add_count(CLI::App& command, const char* name, auto& count, uint64_t min, uint64_t max,
                       const std::string& help) {
  return add_value(command, name, "N", count, help)->check(whole_number_within(min, max));
}

CLI::Option* add_number(CLI::App& command, const char* name, auto& number, double min, double max,
                        const std::string& help) {
  return add_value(command, name, "N", number, help)->check(number_within(min, max));
}

/// Throws an `Error` if an option was given to the parent command, where it would have no effect.
void refuse_options_before(const CLI::App& command);

/// Says what is wrong with a command line that `app` failed to parse, and how to fix it.
std::string describe_parse_error(const CLI::App& app, const CLI::ParseError& error);

}  // namespace reprise
