#include "schema/util/file.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <fstream>

#include "schema/error.hpp"
#include "schema/limits.hpp"

namespace reprise {

std::string read_file(const std::filesystem::path& path) {
  const auto unreadable = [&](const std::string& cause) {
    return Error::invalid(fmt::format("cannot read {}: {}", path.string(), cause));
  };
  std::error_code failure;
  const auto size = std::filesystem::file_size(path, failure);
  if (failure == std::errc::not_supported) throw unreadable("it is a pipe or a device, and must be a file");
  if (failure) throw unreadable(failure.message());
  if (size > limits::whole_file_bytes)
    throw unreadable(fmt::format("it is larger than {} MiB", limits::whole_file_bytes >> 20U));

  std::string content(size, '\0');
  std::ifstream file(path, std::ios::binary);
  if (!file.read(content.data(), static_cast<std::streamsize>(size))) throw unreadable(describe_errno(errno));
  return content;
}

}  // namespace reprise
