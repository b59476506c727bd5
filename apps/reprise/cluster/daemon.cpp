#include "apps/reprise/cluster/daemon.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <iostream>

#include "schema/error.hpp"

namespace reprise {
namespace {

int checked(int result, const std::string& action) {
  if (result < 0) throw Error::invalid(fmt::format("cannot {}: {}", action, describe_errno(errno)));
  return result;
}

[[noreturn]] void await_background(pid_t background, int ready_pipe, const std::filesystem::path& log,
                                   off_t log_start) {
  std::array<char, 256> warning{};
  const bool is_ready = read(ready_pipe, warning.data(), warning.size() - 1) > 0;
  if (is_ready) {
    std::cout << fmt::format("process {}, log {}", background, log.string()) << warning.data() << std::flush;
  } else {
    std::cerr << std::ifstream(log).seekg(log_start).rdbuf() << std::flush;
  }
  std::_Exit(is_ready ? 0 : 1);
}

}  // namespace

Daemon::Daemon(const std::filesystem::path& log) {
  std::error_code failure;
  std::filesystem::create_directories(log.parent_path(), failure);
  const int output = open(log.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  if (output < 0) {
    throw Error::invalid(
        fmt::format("cannot write a log in {}: {}; name another folder with log_dir in the cluster file",
                    log.parent_path().string(), failure ? failure.message() : describe_errno(errno)));
  }
  const int null_input = checked(open("/dev/null", O_RDONLY | O_CLOEXEC), "open /dev/null");
  const off_t log_start = lseek(output, 0, SEEK_END);
  std::array<int, 2> ready_pipe{};
  checked(pipe2(ready_pipe.data(), O_CLOEXEC), "make a pipe");

  const pid_t background = checked(fork(), "start a process");
  close(ready_pipe[background == 0 ? 0 : 1]);
  if (background != 0) await_background(background, ready_pipe[0], log, log_start);

  to_foreground_ = ready_pipe[1];
  setsid();
  dup2(null_input, STDIN_FILENO);
  dup2(output, STDOUT_FILENO);
  dup2(output, STDERR_FILENO);
  close(null_input);
  close(output);
}

void Daemon::ready(const std::string& warning) const {
  const std::string rest = warning.empty() ? "\n" : "\n" + warning + "\n";
  // The write fails if the foreground process was interrupted. The node keeps running.
  [[maybe_unused]] const ssize_t written = write(to_foreground_, rest.data(), rest.size());
  close(to_foreground_);
}

}  // namespace reprise
