#include "gpu/model/loaders/tensor_file.hpp"

#include <fmt/format.h>

#include <cerrno>

namespace reprise {

TensorFile::TensorFile(std::filesystem::path path) : path_(std::move(path)) {
  std::error_code failure;
  size_ = std::filesystem::file_size(path_, failure);
  if (!failure) stream_.open(path_, std::ios::binary);
  if (!stream_.is_open()) {
    throw Error::invalid(fmt::format("cannot read {}: {}", path_.string(),
                                     failure ? failure.message() : describe_errno(errno)));
  }
}

void TensorFile::read(uint64_t offset, std::span<std::byte> into) {
  stream_.seekg(static_cast<std::streamoff>(offset));
  if (stream_.read(reinterpret_cast<char*>(into.data()), std::ssize(into))) return;
  throw Error::invalid(fmt::format("cannot read {}: {}", path_.string(),
                                   stream_.eof() ? "the file is truncated" : describe_errno(errno)));
}

Error TensorFile::invalid(std::string_view name, std::string_view problem) const {
  return Error::invalid(fmt::format("{}: tensor {} {}", path_.string(), in_quotes(name), problem));
}

}  // namespace reprise
