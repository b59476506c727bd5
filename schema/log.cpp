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

std::shared_ptr<spdlog::logger>& calls() {
  static std::shared_ptr<spdlog::logger> logger;
  return logger;
}

}  // namespace

void start(Level level) {
  spdlog::set_default_logger(
      std::make_shared<spdlog::logger>("reprise", std::make_shared<spdlog::sinks::stderr_color_sink_mt>()));
  calls() =
      std::make_shared<spdlog::logger>("calls", std::make_shared<spdlog::sinks::stderr_color_sink_mt>());
  spdlog::register_or_replace(calls());
  spdlog::set_level(to_spdlog(level));
  spdlog::set_pattern("%Y-%m-%d %T.%e %^%-7l%$ %v");
  calls()->set_pattern("%v");
  spdlog::cfg::load_env_levels();
}

bool shows_calls() {
  return calls() && calls()->should_log(spdlog::level::info);
}

void call(std::string_view json) {
  if (calls()) calls()->log(spdlog::level::info, json);
}

void write(Level level, fmt::string_view format, fmt::format_args args) {
  const auto theirs = to_spdlog(level);
  if (spdlog::should_log(theirs)) spdlog::log(theirs, fmt::vformat(format, args));
}

}  // namespace reprise::log
