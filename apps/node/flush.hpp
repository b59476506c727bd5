#pragma once

#include "actors/runtime/runtime.hpp"

namespace reprise {

/// Waits until this node's workers have finished their pending writes to the shards, for at most
/// `limits::disk_flush_wait`.
void flush_workers(Runtime& runtime);

}  // namespace reprise
