#pragma once

#include <string>
#include <vector>

namespace reprise {

struct ProgramResult {
  bool succeeded = false;
  /// Standard output and standard error together.
  std::string output;
};

/// Runs a program from the path, with no shell, feeds it `input` and waits for it. Thread-safe.
ProgramResult run_program(std::vector<std::string> arguments, std::string_view input);

/// `word` as one word of a POSIX shell, whatever is in it.
std::string shell_quoted(std::string_view word);

}  // namespace reprise
