#pragma once

#include <filesystem>
#include <memory>

#include "actors/shard/disk.hpp"

namespace reprise {

/// The disk in `folder`, which is made if it is not there, and locked until the disk is destroyed. That
/// finishes the pending writes, within `limits::disk_flush_wait`. Throws an `Error` that names the cause.
/// docs/reference/disk-format.md describes what is in the folder.
std::shared_ptr<Disk> open_disk(const std::filesystem::path& folder, size_t capacity_bytes);

}  // namespace reprise
