#include <fmt/format.h>

#include "apps/hub/client.hpp"
#include "apps/hub/names.hpp"
#include "apps/hub/open_file.hpp"
#include "apps/hub/progress.hpp"
#include "apps/hub/retry.hpp"
#include "schema/log.hpp"
#include "schema/util/byte_size.hpp"

namespace reprise::hub {
namespace {

void receive_once(Client& client, const RemoteFile& file, OpenFile& partial) {
  Progress progress(file.name, partial.size(), file.bytes);
  client.read(file, partial.size(), [&](uint64_t offset, std::string_view bytes) {
    if (offset == 0) partial.clear();
    if (offset + bytes.size() > file.bytes) {
      partial.clear();
      throw Error::invalid(
          fmt::format("{} is longer than the {} bytes that the hub gave", file.name, file.bytes));
    }
    partial.append(bytes);
    progress.update(partial.size());
  });
  if (partial.size() < file.bytes) {
    throw transient_failure(
        fmt::format("{} ended after {} of {} bytes", file.name, partial.size(), file.bytes));
  }
}

void receive_rest(Client& client, const RemoteFile& file, OpenFile& partial, Backoff backoff) {
  // Only a new high mark counts as progress. Otherwise a server that ignores ranges and always disconnects
  // would be retried for ever.
  for (uint64_t high_mark = partial.size(); partial.size() < file.bytes;) {
    try {
      receive_once(client, file, partial);
    } catch (const Error& error) {
      if (partial.size() > high_mark) backoff.failures = 0;
      high_mark = std::max(high_mark, partial.size());
      backoff.after(error);
    }
  }
}

void check_disk_space(const RemoteFile& file, uint64_t missing_bytes, const std::filesystem::path& folder) {
  std::error_code unknown;
  const std::filesystem::space_info space = std::filesystem::space(folder, unknown);
  if (unknown || space.capacity == 0 || space.available >= missing_bytes) return;
  throw Error::invalid(fmt::format("{} needs {}, and {} has {} free; HF_HOME moves the cache", file.name,
                                   format_byte_size(missing_bytes), folder.string(),
                                   format_byte_size(space.available)));
}

}  // namespace

void download(Client& client, const RemoteFile& file, const std::filesystem::path& blob,
              std::chrono::milliseconds retry_backoff, const std::stop_token& stop) {
  OpenFile partial(blob.string() + ".incomplete");
  const bool has_checksum = is_sha256(file.etag);
  // What an earlier run left is trusted only if it can be checked. The other files are small.
  if (!has_checksum || partial.size() > file.bytes) partial.clear();
  check_disk_space(file, file.bytes - partial.size(), blob.parent_path());

  for (bool is_second_try = false;; is_second_try = true) {
    receive_rest(client, file, partial, {retry_backoff, stop});
    if (!has_checksum || partial.sha256(stop) == file.etag) return partial.publish_as(blob);
    partial.clear();
    if (is_second_try) throw Error::invalid(file.name + " arrived twice with the wrong SHA-256");
    log::warn("{} has the wrong SHA-256; downloading it again", file.name);
  }
}

}  // namespace reprise::hub
