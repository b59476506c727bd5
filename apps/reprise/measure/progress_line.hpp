#pragma once

#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>
#include <mutex>
#include <string_view>

#include "schema/time.hpp"

namespace reprise {

/// A progress line on standard error, redrawn in place on a terminal and erased at the end. Thread-safe.
class ProgressLine {
 public:
  /// `anywhere` also writes a line to a file or a pipe, every 10 s.
  enum class Where { terminal, anywhere };

  explicit ProgressLine(Where where) : where_(where), is_terminal_(::isatty(STDERR_FILENO) == 1) {}

  ~ProgressLine() {
    if (is_terminal_) std::fputs("\r\x1B[K", stderr);
  }

  void show(std::string_view text) {
    if (!is_terminal_ && where_ == Where::terminal) return;
    const std::scoped_lock lock(mutex_);
    const Time now = std::chrono::steady_clock::now();
    if (now - last_shown_ < std::chrono::milliseconds(is_terminal_ ? 100 : 10'000)) return;
    last_shown_ = now;
    // A line that wrapped could not be drawn over.
    std::fputs((is_terminal_ ? fmt::format("\r{:.79}\x1B[K", text) : fmt::format("{}\n", text)).c_str(),
               stderr);
  }

 private:
  Where where_;
  bool is_terminal_;
  std::mutex mutex_;
  Time last_shown_ = std::chrono::steady_clock::now();
};

}  // namespace reprise
