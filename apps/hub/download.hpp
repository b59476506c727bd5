#pragma once

#include <filesystem>
#include <stop_token>

#include "apps/hub/client.hpp"

namespace reprise::hub {

/// Makes `blob` hold `file`, checked. Until then what has arrived is in `blob.incomplete`, where a later
/// attempt or a later run takes it up. The caller holds the blob's lock.
void download(Client& client, const RemoteFile& file, const std::filesystem::path& blob,
              std::chrono::milliseconds retry_pause, const std::stop_token& stop);

}  // namespace reprise::hub
