#include "actors/shard/cache_folder.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/uio.h>

#include <algorithm>
#include <cerrno>
#include <charconv>

#include "actors/shard/block_file.hpp"
#include "schema/blocks.hpp"
#include "schema/error.hpp"
#include "schema/log.hpp"

namespace reprise {
namespace {

constexpr const char* version_name = "reprise.version";
constexpr const char* blocks_name = "reprise.blocks";
constexpr const char* partial_name = "partial";
constexpr std::string_view version_prefix = "Reprise disk cache, format ";

/// Without `O_NONBLOCK`, a pipe under one of our names would hang the open.
Descriptor open_in(int folder, const char* name, int flags) {
  return Descriptor(openat(folder, name, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600));
}

/// Throws an `Error` unless the thing is of this `type`, is its user's, and grants none of `forbidden`.
Descriptor open_private(int folder, const char* name, std::string_view subject, mode_t type,
                        mode_t forbidden) {
  const auto refusal = [&](std::string_view reason) {
    return Error::invalid(fmt::format("{} {}", subject, reason));
  };
  if (type == S_IFDIR && mkdirat(folder, name, 0700) != 0 && errno != EEXIST)
    throw refusal("cannot be made: " + describe_errno(errno));
  Descriptor opened = open_in(folder, name, type == S_IFDIR ? O_RDONLY : O_RDWR | O_CREAT);
  if (!opened && errno == ELOOP) throw refusal("is a symbolic link, and those are not followed");
  struct stat status{};
  if (!opened || fstat(opened.get(), &status) != 0)
    throw refusal("cannot be opened: " + describe_errno(errno));
  if ((status.st_mode & S_IFMT) != type) throw refusal(type == S_IFDIR ? "is not a folder" : "is not a file");
  if (status.st_uid != geteuid())
    throw refusal(fmt::format("belongs to another user (uid {})", status.st_uid));
  if ((status.st_mode & forbidden) != 0) {
    throw refusal(fmt::format("is open to other users (mode {:o}); use one of your own, or chmod it to {:o}",
                              status.st_mode & 07777, type == S_IFDIR ? 0700 : 0600));
  }
  return opened;
}

Descriptor open_root(std::filesystem::path path) {
  // A final slash would have a link followed.
  while (!path.has_filename() && path.has_relative_path()) path = path.parent_path();
  std::error_code ignored;  // Making the folder itself then fails, with the cause.
  std::filesystem::create_directories(path.parent_path(), ignored);
  return open_private(AT_FDCWD, path.c_str(), "it", S_IFDIR, 0022);
}

void lock(const Descriptor& file) {
  if (flock(file.get(), LOCK_EX | LOCK_NB) == 0) return;
  if (errno == EWOULDBLOCK) throw Error::invalid("another process or shard has it open; each needs its own");
  throw Error::invalid("it cannot be locked: " + describe_errno(errno));
}

/// Writes the version if the file is empty.
void check_version(const Descriptor& file) {
  const std::string ours = fmt::format("{}{}\n", version_prefix, block_file::version);
  std::array<char, 64> buffer{};
  const ssize_t size = pread(file.get(), buffer.data(), buffer.size(), 0);
  if (size < 0)
    throw Error::invalid(fmt::format("{} cannot be read: {}", version_name, describe_errno(errno)));
  const std::string_view found(buffer.data(), size);
  if (found == ours) return;
  if (found.empty()) {
    if (pwrite(file.get(), ours.data(), ours.size(), 0) == std::ssize(ours)) return;
    throw Error::invalid(fmt::format("{} cannot be written: {}", version_name, describe_errno(errno)));
  }
  unsigned version = 0;
  if (found.starts_with(version_prefix))
    std::from_chars(&buffer[version_prefix.size()], &buffer.back(), version);
  if (version > block_file::version) {
    throw Error::invalid(fmt::format("a newer Reprise wrote it, in format {}, and this one reads format {}",
                                     version, block_file::version));
  }
  throw Error::invalid(
      fmt::format("its {} is damaged or is not Reprise's: {}", version_name, in_quotes(found)));
}

/// Moves all of both parts with `preadv` or `pwritev`, from the start of the file, or else sets `errno`.
bool transfer(auto call, const Descriptor& file, std::span<const std::byte> header,
              std::span<const std::byte> body = {}) {
  for (size_t offset = 0; !header.empty() || !body.empty();) {
    const std::array parts{iovec{const_cast<std::byte*>(header.data()), header.size()},
                           iovec{const_cast<std::byte*>(body.data()), body.size()}};
    const ssize_t moved = call(file.get(), parts.data(), parts.size(), static_cast<off_t>(offset));
    if (moved == 0) errno = ENODATA;
    if (moved <= 0) return false;
    const size_t of_header = std::min<size_t>(moved, header.size());
    header = header.subspan(of_header);
    body = body.subspan(moved - of_header);
    offset += moved;
  }
  return true;
}

std::optional<BlockRecord> read_header(const Descriptor& file) {
  block_file::Header header;
  return transfer(preadv, file, header) ? block_file::decode(header) : std::nullopt;
}

bool is_same_copy(const std::optional<BlockRecord>& found, const BlockRecord& expected) {
  return found && found->serial == expected.serial && found->address == expected.address;
}

/// Running out of descriptors or memory does not mean that the file is bad.
Disk::Outcome outcome_of_failed_open() {
  const bool is_shortage = errno == EMFILE || errno == ENFILE || errno == ENOMEM;
  return is_shortage ? Disk::Outcome::exhausted : Disk::Outcome::failed;
}

}  // namespace

CacheFolder::CacheFolder(const std::filesystem::path& path) : name_(in_quotes(path.string())) {
  try {
    const Descriptor root = open_root(path);
    lock_ = open_private(root.get(), version_name, version_name, S_IFREG, 0022);
    lock(lock_);
    check_version(lock_);
    blocks_ = open_private(root.get(), blocks_name, blocks_name, S_IFDIR, 0077);
  } catch (const Error& error) {
    throw error.within("cannot use the cache folder " + name_);
  }
  unlinkat(blocks_.get(), partial_name, 0);

  // Network file systems give the size of a transfer here, and some others give 512 bytes.
  struct statvfs system{};
  fstatvfs(blocks_.get(), &system);
  unit_bytes_ = std::clamp<size_t>(system.f_frsize, 4096, size_t{128} << 10);
  measure_overhead();
}

size_t CacheFolder::footprint(size_t block_bytes) const {
  constexpr size_t inode_and_name_bytes = 512;
  constexpr size_t extents_in_inode = 4;
  const size_t units = (sizeof(block_file::Header) + block_bytes + unit_bytes_ - 1) / unit_bytes_;
  return (units + (units > extents_in_inode ? 1 : 0)) * unit_bytes_ + inode_and_name_bytes;
}

/// A directory is measured, since on most file systems it does not shrink with its files.
void CacheFolder::measure_overhead() {
  constexpr size_t spare_units = 4;  // The outer folder, the version file, and the directory's next growth.
  struct stat status{};
  if (fstat(blocks_.get(), &status) == 0)
    overhead_bytes_ = status.st_blocks * S_BLKSIZE + spare_units * unit_bytes_;
}

Descriptor CacheFolder::open_block(uint64_t serial, int access) const {
  return open_in(blocks_.get(), block_file::name_of(serial).c_str(), access);
}

std::optional<std::vector<uint64_t>> CacheFolder::serials() const {
  const Descriptor directory = open_in(blocks_.get(), ".", O_RDONLY);
  if (!directory && outcome_of_failed_open() == Disk::Outcome::exhausted) return std::nullopt;
  std::vector<uint64_t> serials;
  alignas(dirent64) std::array<char, size_t{32} << 10> buffer{};
  for (ssize_t size = 0; (size = getdents64(directory.get(), buffer.data(), buffer.size())) > 0;) {
    for (ssize_t offset = 0; offset < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(&buffer[offset]);
      if (const auto serial = block_file::serial_in(entry->d_name)) serials.push_back(*serial);
      offset += entry->d_reclen;
    }
  }
  std::ranges::sort(serials);
  return serials;
}

std::expected<BlockRecord, Disk::Outcome> CacheFolder::inspect(uint64_t serial) const {
  const Descriptor file = open_block(serial, O_RDONLY);
  if (!file) return std::unexpected(outcome_of_failed_open());
  posix_fadvise(file.get(), 0, 0, POSIX_FADV_RANDOM);  // No reading ahead, past the header.
  const std::optional<BlockRecord> record = read_header(file);
  if (!record || record->serial != serial || record->bytes == 0 ||
      std::cmp_not_equal(lseek(file.get(), 0, SEEK_END), sizeof(block_file::Header) + record->bytes))
    return std::unexpected(Disk::Outcome::failed);
  return *record;
}

Disk::Outcome CacheFolder::read(const Disk::Read& read) const {
  const Descriptor file = open_block(read.record.serial, O_RDONLY);
  if (!file) return outcome_of_failed_open();
  block_file::Header header;
  if (!transfer(preadv, file, header, read.into)) return Disk::Outcome::failed;
  std::optional<BlockRecord> found = block_file::decode(header);
  if (!found) {
    // It may have been read halfway through a renewal.
    const std::scoped_lock no_renewal(renewing_);
    found = read_header(file);
  }
  const bool is_valid = is_same_copy(found, read.record) &&
                        block_checksum(read.record.address, read.into) == read.record.checksum;
  return is_valid ? Disk::Outcome::done : Disk::Outcome::failed;
}

Disk::Outcome CacheFolder::write(const Block& block) {
  const std::string name = block_file::name_of(block.record.serial);
  const Descriptor file = open_in(blocks_.get(), partial_name, O_WRONLY | O_CREAT | O_EXCL);
  if (file && transfer(pwritev, file, block_file::encode(block.record), block.bytes()) &&
      renameat(blocks_.get(), partial_name, blocks_.get(), name.c_str()) == 0) {
    measure_overhead();
    return Disk::Outcome::done;
  }
  const int cause = errno;
  unlinkat(blocks_.get(), partial_name, 0);
  if (std::exchange(last_logged_errno_, cause) != cause)
    log::warn("cannot write a block to the cache folder {}: {}", name_, describe_errno(cause));
  return cause == ENOSPC || cause == EDQUOT ? Disk::Outcome::exhausted : Disk::Outcome::failed;
}

/// If this fails, the block keeps its old claim, or is found damaged when it is next read.
void CacheFolder::renew(const BlockRecord& record) {
  const Descriptor file = open_block(record.serial, O_RDWR);
  if (!file) return;
  posix_fadvise(file.get(), 0, 0, POSIX_FADV_RANDOM);
  if (!is_same_copy(read_header(file), record)) return;
  const std::scoped_lock renewal(renewing_);
  transfer(pwritev, file, block_file::encode(record));
}

void CacheFolder::remove(uint64_t serial) {
  unlinkat(blocks_.get(), block_file::name_of(serial).c_str(), 0);
}

}  // namespace reprise
