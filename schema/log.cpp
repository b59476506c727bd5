#include "schema/log.hpp"

#include <spdlog/cfg/env.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include <array>
#include <utility>

namespace reprise::log {

void start() {
  spdlog::set_default_logger(spdlog::stderr_color_mt("reprise"));
  spdlog::set_pattern("%Y-%m-%d %T.%e %^%-7l%$ %v");
  spdlog::cfg::load_env_levels();
}

void write(Level level, fmt::string_view format, fmt::format_args args) {
  constexpr std::array levels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                              spdlog::level::err};
  const auto theirs = levels.at(std::to_underlying(level));
  if (spdlog::should_log(theirs)) spdlog::log(theirs, fmt::vformat(format, args));
}

}  // namespace reprise::log
