#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace reprise::hub {

/// Shows one transfer on standard error: as a line that redraws itself on a terminal, and elsewhere as a line
/// in the log every few seconds.
class Progress {
 public:
  Progress(std::string name, uint64_t done_bytes, uint64_t total_bytes);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void update(uint64_t done_bytes);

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
