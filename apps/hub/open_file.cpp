#include "apps/hub/open_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/evp.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <memory>
#include <vector>

#include "apps/hub/retry.hpp"

namespace reprise::hub {

OpenFile::OpenFile(std::filesystem::path path) : path_(std::move(path)) {
  std::filesystem::create_directories(path_.parent_path());
  descriptor_ = ::open(path_.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  if (descriptor_ < 0) throw failure("open");
  size_ = ::lseek(descriptor_, 0, SEEK_END);
}

OpenFile::~OpenFile() {
  ::close(descriptor_);
}

void OpenFile::append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0) throw failure("write");
    bytes.remove_prefix(written);
    size_ += written;
  }
}

void OpenFile::clear() {
  if (::ftruncate(descriptor_, 0) != 0) throw failure("empty");
  size_ = 0;
}

std::string OpenFile::sha256(const std::stop_token& stop) const {
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> hash(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  ensure(hash && EVP_DigestInit(hash.get(), EVP_sha256()) == 1, "OpenSSL has SHA-256");
  std::vector<char> buffer(size_t{1} << 20);
  for (off_t offset = 0;;) {
    throw_if_stopped(stop);
    const ssize_t length = ::pread(descriptor_, buffer.data(), buffer.size(), offset);
    if (length < 0) throw failure("read");
    if (length == 0) break;
    EVP_DigestUpdate(hash.get(), buffer.data(), length);
    offset += length;
  }
  std::array<unsigned char, 32> digest{};
  EVP_DigestFinal(hash.get(), digest.data(), nullptr);
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

void OpenFile::publish_as(const std::filesystem::path& final_path) {
  if (::fsync(descriptor_) != 0) throw failure("write");
  std::filesystem::rename(path_, final_path);
  path_ = final_path;
}

bool OpenFile::try_lock() {
  if (::flock(descriptor_, LOCK_EX | LOCK_NB) != 0) {
    if (errno == EWOULDBLOCK) return false;
    throw failure("lock");
  }
  // The last holder may have deleted the file, and a lock on that keeps nobody out.
  struct stat status{};
  return ::fstat(descriptor_, &status) == 0 && status.st_nlink > 0;
}

Error OpenFile::failure(std::string_view action) const {
  const std::string cause = describe_errno(errno);
  return Error::invalid(fmt::format("cannot {} {}: {}", action, path_.string(), cause));
}

}  // namespace reprise::hub
