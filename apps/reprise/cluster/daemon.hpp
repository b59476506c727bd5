#pragma once

#include <filesystem>
#include <string>

namespace reprise {

/// Puts the rest of the program in the background, with its output in a log.
///
/// Only the background process returns from the constructor, which must come before any thread. The
/// foreground one waits: it exits with 0 at `ready`, or repeats the log and exits with 1 if the other ends
/// first.
class Daemon {
 public:
  explicit Daemon(const std::filesystem::path& log);

  /// The foreground prints `caveat`, which is one short line, if there is one.
  void ready(const std::string& caveat) const;

 private:
  int to_foreground_;
};

}  // namespace reprise
