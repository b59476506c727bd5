#pragma once

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>

#include "schema/log.hpp"
#include "schema/util/byte_size.hpp"

namespace reprise::hub {

/// Shows one transfer on standard error: as a line that redraws itself on a terminal, and elsewhere as a line
/// in the log every few seconds.
class Progress {
 public:
  Progress(std::string name, uint64_t done_bytes, uint64_t total_bytes)
      : name_(std::move(name)),
        initial_bytes_(done_bytes),
        total_bytes_(total_bytes),
        on_terminal_(::isatty(STDERR_FILENO) == 1) {
    log::info("downloading {} ({}){}", name_, format_byte_size(total_bytes),
              done_bytes == 0 ? "" : ", resuming at " + format_byte_size(done_bytes));
  }

  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  ~Progress() {
    if (line_is_open_) std::fputc('\n', stderr);
  }

  void update(uint64_t done_bytes) {
    using std::chrono::milliseconds;
    const Clock::time_point now = Clock::now();
    const bool is_due = now - last_shown_ >= milliseconds(on_terminal_ ? 100 : 5000);
    const bool is_last = done_bytes == total_bytes_ && last_shown_ != started_;
    if (!is_due && !is_last) return;
    last_shown_ = now;

    initial_bytes_ = std::min(initial_bytes_, done_bytes);
    const uint64_t bytes_per_s = (done_bytes - initial_bytes_) * 1000 / ((now - started_) / milliseconds(1));
    const std::string line = fmt::format("{}: {}% of {}, {}/s", name_, 100 * done_bytes / total_bytes_,
                                         format_byte_size(total_bytes_), format_byte_size(bytes_per_s));
    if (!on_terminal_) return log::info("{}", line);
    std::fputs(("\r" + line + "\x1B[K").c_str(), stderr);
    line_is_open_ = true;
  }

 private:
  using Clock = std::chrono::steady_clock;

  std::string name_;
  uint64_t initial_bytes_;
  uint64_t total_bytes_;
  bool on_terminal_;
  bool line_is_open_ = false;
  Clock::time_point started_ = Clock::now();
  Clock::time_point last_shown_ = started_;
};

}  // namespace reprise::hub
