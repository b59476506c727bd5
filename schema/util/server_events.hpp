#pragma once

#include <ranges>
#include <string>
#include <string_view>
#include <utility>

namespace reprise {

/// Adds a stream's next bytes to `pending`, and takes out the server-sent events that are now complete. Their
/// lines end in LF.
inline std::string take_complete_events(std::string& pending, std::string bytes) {
  // A line cannot hold a carriage return, so any is part of a line's end.
  if (bytes.contains('\r')) std::erase(bytes, '\r');
  // Old bytes are not searched again, or a long event in small pieces would take quadratic time.
  const size_t start = pending.empty() ? 0 : pending.size() - 1;
  pending.empty() ? pending = std::move(bytes) : pending += bytes;
  const size_t found = std::string_view(pending).substr(start).rfind("\n\n");
  if (found == std::string_view::npos) return {};
  const size_t end = start + found + 2;
  std::string events = std::exchange(pending, pending.substr(end));
  events.resize(end);
  return events;
}

/// Splits complete events, and gives each without its blank line.
inline auto server_events(std::string_view text) {
  return std::views::split(text, std::string_view("\n\n")) |
         std::views::transform([](const auto& event) { return std::string_view(event); });
}

inline bool has_data(std::string_view event) {
  return event.starts_with("data:") || event.contains("\ndata:");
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
