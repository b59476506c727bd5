#pragma once

#include <filesystem>
#include <string>

namespace reprise {

/// The configuration that `up` writes to a node's standard input, so that neither the cluster file nor the
/// secret has to be on the node's disk, or in a command line.
struct LaunchConfig {
  static LaunchConfig decode(std::string_view bytes);
  std::string encode() const;

  /// Where the cluster file is on the machine that ran `up`. Relative paths in it start there.
  std::filesystem::path file;
  std::string text;
  std::string secret;
};

}  // namespace reprise
