#pragma once

#include <cstdint>

namespace reprise::machine {

/// The number of cores that this process may use, within its container's limits.
uint32_t cores();

/// Raises the open-file limit, and makes malloc return a large request's memory to the system.
void prepare_to_serve();

/// Puts this thread, and those that it starts, under `SCHED_BATCH`, so that on waking they do not preempt a
/// running thread. That one finishes its batch first, which saves a context switch for each message.
void wake_without_preempting();

/// A seed from the system's entropy.
uint64_t fresh_seed();

}  // namespace reprise::machine
