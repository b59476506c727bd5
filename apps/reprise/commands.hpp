#pragma once

#include <cstdint>
#include <string>

#include "schema/limits.hpp"

/// The subcommands, each in a file of its own. They throw `Error`.
namespace reprise {

struct ServeOptions {
  std::string model = "HuggingFaceTB/SmolLM2-135M-Instruct";
  uint32_t workers = 1;
  /// For each worker. 0 chooses from the machine's size.
  uint32_t threads = 0;
  uint32_t kv_tokens = 0;
  uint32_t max_sequences = limits::default_max_sequences;
  std::string device = "cpu";
  std::string host = "127.0.0.1";
  uint16_t port = 8080;
};

/// Runs a whole cluster in this process, until it is interrupted.
void serve(const ServeOptions& options);

}  // namespace reprise
