#include "schema/file.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <fstream>

#include "schema/error.hpp"

namespace reprise {

std::string read_file(const std::filesystem::path& path) {
  const auto unreadable = [&](const std::string& cause) {
    return Error::invalid(fmt::format("cannot read {}: {}", path.string(), cause));
  };
  std::error_code failure;
  const auto size = std::filesystem::file_size(path, failure);
  if (failure) throw unreadable(failure.message());

  std::string content(size, '\0');
  std::ifstream file(path, std::ios::binary);
  if (!file.read(content.data(), static_cast<std::streamsize>(size))) throw unreadable(describe_errno(errno));
  return content;
}

}  // namespace reprise
