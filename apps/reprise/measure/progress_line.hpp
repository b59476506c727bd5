#pragma once

#include <mutex>
#include <string_view>

#include "schema/time.hpp"

namespace reprise {

/// A progress line on standard error, redrawn in place on a terminal and erased at the end. Thread-safe.
class ProgressLine {
 public:
  /// `anywhere` also writes a line to a file or a pipe, every 10 s.
  enum class Where { terminal, anywhere };

  explicit ProgressLine(Where where);
  ~ProgressLine();

  void show(std::string_view text);

 private:
  Where where_;
  bool is_terminal_;
  std::mutex mutex_;
  Time last_shown_ = std::chrono::steady_clock::now();
};

}  // namespace reprise
