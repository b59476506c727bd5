#pragma once

#include <mutex>
#include <string_view>

#include "schema/time.hpp"

namespace reprise {

/// A line on standard error that redraws itself on a terminal, and goes when this does. Any thread may show
/// it.
class ProgressLine {
 public:
  /// `anywhere` also writes a line to a file or a pipe, now and then.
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
