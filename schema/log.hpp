#pragma once

#include <fmt/format.h>

/// Logging, through spdlog. This header keeps spdlog's own, which are slow to compile, in one file.
/// Prompts and replies are never logged.
namespace reprise::log {

enum class Level { debug, info, warn, error };

/// Sends the log to standard error, at the level that `SPDLOG_LEVEL` names and else at `level`.
void start(Level level = Level::info);

/// Whether `call` writes anything. It is at the level `info` of the logger `calls`.
bool shows_calls();
/// Writes a line of JSON with nothing before it.
void call(std::string_view json);

void write(Level level, fmt::string_view format, fmt::format_args args);

template <class... Args>
void at(Level level, fmt::format_string<const Args&...> format, const Args&... args) {
  write(level, format, fmt::make_format_args(args...));
}

template <class... Args>
void debug(fmt::format_string<const Args&...> format, const Args&... args) {
  write(Level::debug, format, fmt::make_format_args(args...));
}

template <class... Args>
void info(fmt::format_string<const Args&...> format, const Args&... args) {
  write(Level::info, format, fmt::make_format_args(args...));
}

template <class... Args>
void warn(fmt::format_string<const Args&...> format, const Args&... args) {
  write(Level::warn, format, fmt::make_format_args(args...));
}

template <class... Args>
void error(fmt::format_string<const Args&...> format, const Args&... args) {
  write(Level::error, format, fmt::make_format_args(args...));
}

}  // namespace reprise::log
