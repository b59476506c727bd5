#include "gpu/model/loaders/tensor_file.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>

namespace reprise {

TensorFile::TensorFile(std::filesystem::path path) : path_(std::move(path)) {
  std::error_code failure;
  size_ = std::filesystem::file_size(path_, failure);
  if (!failure) file_.reset(std::fopen(path_.c_str(), "rbe"));
  if (!file_) {
    throw Error::invalid(fmt::format("cannot read {}: {}", path_.string(),
                                     failure ? failure.message() : describe_errno(errno)));
  }
}

void TensorFile::read(uint64_t offset, std::span<std::byte> into) const {
  for (size_t done = 0; done < into.size();) {
    const ssize_t count =
        pread(fileno(file_.get()), &into[done], into.size() - done, static_cast<off_t>(offset + done));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) {
      throw Error::invalid(fmt::format("cannot read {}: {}", path_.string(),
                                       count == 0 ? "the file is truncated" : describe_errno(errno)));
    }
    done += static_cast<size_t>(count);
  }
}

Error TensorFile::invalid(std::string_view name, std::string_view problem) const {
  return Error::invalid(fmt::format("{}: tensor {} {}", path_.string(), in_quotes(name), problem));
}

}  // namespace reprise
