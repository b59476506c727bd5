#include "apps/reprise/measure/progress_line.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>

namespace reprise {

ProgressLine::ProgressLine(Where where) : where_(where), is_terminal_(::isatty(STDERR_FILENO) == 1) {}

ProgressLine::~ProgressLine() {
  if (is_terminal_) std::fputs("\r\x1B[K", stderr);
}

void ProgressLine::show(std::string_view text) {
  if (!is_terminal_ && where_ == Where::terminal) return;
  const std::scoped_lock lock(mutex_);
  const Time now = std::chrono::steady_clock::now();
  if (now - last_shown_ < std::chrono::milliseconds(is_terminal_ ? 100 : 10'000)) return;
  last_shown_ = now;
  // A line that wrapped could not be drawn over.
  std::fputs((is_terminal_ ? fmt::format("\r{:.79}\x1B[K", text) : fmt::format("{}\n", text)).c_str(),
             stderr);
}

}  // namespace reprise
