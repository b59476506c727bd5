#pragma once

#include <filesystem>
#include <stop_token>

#include "apps/hub/client.hpp"

namespace reprise::hub {

/// Downloads `file` to `blob` and verifies it. Until then the bytes are in `blob.incomplete`, from which a
/// later attempt or run resumes. The caller holds the blob's lock.
void download(Client& client, const RemoteFile& file, const std::filesystem::path& blob,
              std::chrono::milliseconds retry_backoff, const std::stop_token& stop);

}  // namespace reprise::hub
