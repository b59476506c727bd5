#pragma once

#include <filesystem>
#include <string>

namespace reprise {

/// Puts the rest of the program in the background, with its output in a log.
/// The constructor forks, so it must run before any thread starts, and returns only in the child. The parent
/// exits with 0 at `ready`, or prints the log and exits with 1 if the child ends first.
class Daemon {
 public:
  explicit Daemon(const std::filesystem::path& log);

  /// The parent prints `warning`, which is one short line or empty.
  void ready(const std::string& warning) const;

 private:
  int to_foreground_;
};

}  // namespace reprise
