#include "schema/log.hpp"

#include <spdlog/cfg/env.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include <array>
#include <utility>

namespace reprise::log {

namespace {

spdlog::level::level_enum to_spdlog(Level level) {
  constexpr std::array levels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                              spdlog::level::err};
  return levels.at(std::to_underlying(level));
}

}  // namespace

void start(Level level) {
  spdlog::set_default_logger(
      std::make_shared<spdlog::logger>("reprise", std::make_shared<spdlog::sinks::stderr_color_sink_mt>()));
  spdlog::set_level(to_spdlog(level));
  spdlog::set_pattern("%Y-%m-%d %T.%e %^%-7l%$ %v");
  spdlog::cfg::load_env_levels();
}

void write(Level level, fmt::string_view format, fmt::format_args args) {
  const auto theirs = to_spdlog(level);
  if (spdlog::should_log(theirs)) spdlog::log(theirs, fmt::vformat(format, args));
}

}  // namespace reprise::log
