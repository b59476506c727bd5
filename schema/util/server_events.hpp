#pragma once

#include <ranges>
#include <string>
#include <string_view>

namespace reprise {

/// The server-sent events in some text whose lines end in LF, each without its blank line.
inline auto server_events(std::string_view text) {
  return std::views::split(text, std::string_view("\n\n")) |
         std::views::transform([](const auto& event) { return std::string_view(event); });
}

/// An event's data, as one line. It is empty for a comment.
inline std::string data_of(std::string_view event) {
  constexpr std::string_view label = "data:";
  std::string data;
  for (const auto part : std::views::split(event, '\n')) {
    const std::string_view line(part);
    if (line.starts_with(label))
      data += line.substr(line.starts_with("data: ") ? label.size() + 1 : label.size());
  }
  return data;
}

}  // namespace reprise
