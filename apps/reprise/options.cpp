#include "apps/reprise/options.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>

#include "actors/cluster/config/settings.hpp"

namespace reprise {

namespace {

template <class Number>
CLI::Validator within(Number least, Number most, std::string_view kind) {
  const auto check = [=](const std::string& text) {
    Number value = 0;
    const bool is_within = CLI::detail::lexical_cast(text, value) && value >= least && value <= most;
    return is_within ? ""
                     : fmt::format("must be {}from {} to {}, not {}", kind, least, most, in_quotes(text));
  };
  return {check, ""};
}

std::string describe_stray(const CLI::App& command, const std::string& path, const std::string& word) {
  const bool is_option = word.starts_with('-');
  std::vector<std::string> known;
  if (is_option) {
    for (const CLI::Option* option : command.get_options()) {
      for (const std::string& name : option->get_lnames()) known.push_back("--" + name);
    }
  } else {
    for (const CLI::App* below : command.get_subcommands({})) known.push_back(below->get_name());
  }
  if (known.empty())
    return fmt::format("{} is one argument too many for `{}`; remove it", in_quotes(word), path);
  const std::string name = word.substr(0, word.find('='));  // The value may be a key.
  return fmt::format("{} is not {} of `{}`; {}", in_quotes(name), is_option ? "an option" : "a command", path,
                     suggest(name, known));
}

}  // namespace

CLI::Validator whole_number_within(uint64_t least, uint64_t most) {
  return within(least, most, "a whole number ");
}

CLI::Validator number_within(double least, double most) {
  return within(least, most, "");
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

std::string describe_misuse(const CLI::App& app, const CLI::ParseError& error) {
  std::string complaint = error.what();
  if (dynamic_cast<const CLI::ValidationError*>(&error) != nullptr) {
    // The library puts a colon between the option and the complaint.
    if (const size_t colon = complaint.find(": "); colon != std::string::npos) complaint.erase(colon, 1);
    return complaint;
  }

  std::string path = app.get_name();
  for (const CLI::App* command = &app;;) {
    if (const std::vector<std::string> strays = command->remaining(); !strays.empty())
      return describe_stray(*command, path, strays.front());
    if (command->get_subcommands().empty()) return fmt::format("{}; see `{} --help`", complaint, path);
    command = command->get_subcommands().front();
    path += " " + command->get_name();
  }
}

}  // namespace reprise
