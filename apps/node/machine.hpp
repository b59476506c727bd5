#pragma once

#include <cstddef>
#include <cstdint>

/// What this process may use, a container's limits included.
namespace reprise::machine {

uint32_t cores();
size_t memory_bytes();

/// Allows as many open files as it can, and has the memory of a large request go back to the system after it.
void prepare_to_serve();

/// A seed from the system's entropy.
uint64_t fresh_seed();

}  // namespace reprise::machine
