#pragma once

#include <filesystem>
#include <fstream>

#include "apps/gateway/usage/call_report.hpp"

namespace reprise {

/// Appends a line for each completed call to a trace that `reprise sim` replays
/// (docs/reference/simulator.md). A prompt is recorded as its length and short salted hashes, so nobody can
/// test a text against it.
class TraceRecorder {
 public:
  /// Throws an `Error` if the file cannot be written. Traces with the same salt give equal prompts equal
  /// hashes.
  TraceRecorder(std::filesystem::path path, uint64_t salt);

  /// It stops, with a warning, when the file is full or a write fails.
  void record(const CallReport& call);

 private:
  std::filesystem::path path_;
  uint64_t salt_;
  std::ofstream file_;
  uintmax_t bytes_ = 0;
};

}  // namespace reprise
