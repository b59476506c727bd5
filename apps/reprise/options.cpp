#include "apps/reprise/options.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>

#include "actors/cluster/config/settings.hpp"

namespace reprise {

namespace {

template <class Number>
CLI::Validator within(Number min, Number max, std::string_view kind) {
  const auto check = [=](const std::string& text) {
    Number value = 0;
    const bool is_within = CLI::detail::lexical_cast(text, value) && value >= min && value <= max;
    return is_within ? "" : fmt::format("must be {}from {} to {}, not {}", kind, min, max, in_quotes(text));
  };
  return {check, ""};
}

std::string describe_unknown_argument(const CLI::App& command, const std::string& path,
                                      const std::string& word) {
  const bool is_option = word.starts_with('-');
  std::vector<std::string> known;
  if (is_option) {
    for (const CLI::Option* option : command.get_options()) {
      for (const std::string& name : option->get_lnames()) known.push_back("--" + name);
    }
  } else {
    for (const CLI::App* subcommand : command.get_subcommands({})) known.push_back(subcommand->get_name());
  }
  if (known.empty())
    return fmt::format("{} is one argument too many for `{}`; remove it", in_quotes(word), path);
  const std::string name = word.substr(0, word.find('='));  // The value may be a key.
  return fmt::format("{} is not {} of `{}`; {}", in_quotes(name), is_option ? "an option" : "a command", path,
                     suggest(name, known));
}

}  // namespace

CLI::Validator whole_number_within(uint64_t min, uint64_t max) {
  return within(min, max, "a whole number ");
}

CLI::Validator number_within(double min, double max) {
  return within(min, max, "");
}

CLI::Validator one_of(std::vector<std::string> choices) {
  const std::string listing = fmt::format("{{{}}}", fmt::join(choices, ","));
  const auto check = [choices = std::move(choices)](const std::string& text) {
    return std::ranges::contains(choices, text)
               ? ""
               : fmt::format("is {}; {}", in_quotes(text), suggest(text, choices));
  };
  return {check, listing};
}

CLI::Validator existing_file() {
  const auto check = [](const std::string& path) {
    std::error_code ignored;
    return std::filesystem::is_regular_file(path, ignored)
               ? ""
               : fmt::format("is {}, and there is no such file", in_quotes(path));
  };
  return {check, ""};
}

void refuse_options_before(const CLI::App& command) {
  for (const CLI::Option* option : command.get_parent()->get_options()) {
    if (option->count() == 0) continue;
    throw Error::invalid(fmt::format("{} comes before `{}`, which takes only its own options, after it",
                                     option->get_name(), command.get_name()));
  }
}

std::string describe_parse_error(const CLI::App& app, const CLI::ParseError& error) {
  std::string message = error.what();
  if (dynamic_cast<const CLI::ValidationError*>(&error) != nullptr) {
    // CLI11 puts a colon between the option and the message.
    if (const size_t colon = message.find(": "); colon != std::string::npos) message.erase(colon, 1);
    return message;
  }

  std::string path = app.get_name();
  for (const CLI::App* command = &app;;) {
    if (const std::vector<std::string> unknown = command->remaining(); !unknown.empty())
      return describe_unknown_argument(*command, path, unknown.front());
    if (command->get_subcommands().empty()) return fmt::format("{}; see `{} --help`", message, path);
    command = command->get_subcommands().front();
    path += " " + command->get_name();
  }
}

}  // namespace reprise
