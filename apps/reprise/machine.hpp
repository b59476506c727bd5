#pragma once

#include <cstddef>
#include <cstdint>

/// What this process may use, a container's limits included.
namespace reprise::machine {

uint32_t cores();
size_t memory_bytes();

/// Raises the limit on open files as far as is allowed. The usual 1,024 is too few for a gateway.
void allow_many_files();

/// A seed from the system's entropy.
uint64_t fresh_seed();

}  // namespace reprise::machine
