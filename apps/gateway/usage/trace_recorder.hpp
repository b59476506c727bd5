#pragma once

#include <filesystem>
#include <fstream>

#include "apps/gateway/usage/call_report.hpp"

namespace reprise {

/// Appends a line for each completed call to a file that `reprise sim` replays (docs/reference/simulator.md).
/// A prompt is only its length and short hashes, which are salted, so that nobody can confirm a guess at its
/// text.
class TraceRecorder {
 public:
  /// Throws an `Error` if the file cannot be written. Recordings with one salt name equal prompts alike.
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
