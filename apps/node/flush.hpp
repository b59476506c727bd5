#pragma once

#include "actors/runtime/runtime.hpp"

namespace reprise {

/// Waits until this node's workers have written to the shards what they still had to, or for
/// `limits::disk_flush_wait`.
void flush_workers(Runtime& runtime);

}  // namespace reprise
