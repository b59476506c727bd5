#include "actors/worker/block_import.hpp"

#include <algorithm>

#include "schema/limits.hpp"

namespace reprise {

uint64_t block_checksum(const BlockKey& key, std::span<const std::byte> bytes) {
  return stable_hash({reinterpret_cast<const char*>(bytes.data()), bytes.size()}, key.low ^ key.high);
}

BlockImport::BlockImport(BlockPool& pool, std::span<const BlockKey> keys, size_t page_bytes)
    : pool_(pool), keys_(keys.begin(), keys.end()), page_bytes_(page_bytes) {}

BlockImport::~BlockImport() {
  pool_.release(pages_);
}

std::span<const BlockKey> BlockImport::next_run() {
  const std::vector<Page> present = pool_.match(std::span(keys_).subspan(sealed_));
  pool_.pin(present);
  pages_.insert(pages_.end(), present.begin(), present.end());
  sealed_ = pages_.size();

  const size_t longest_run = std::max<size_t>(limits::block_run_bytes / page_bytes_, 1);
  return std::span(keys_).subspan(sealed_,
                                  std::min({keys_.size() - sealed_, longest_run, pool_.available()}));
}

std::vector<Page> BlockImport::accept(std::span<const std::byte> bytes, std::span<const uint64_t> checksums) {
  const size_t blocks =
      std::min({checksums.size(), bytes.size() / page_bytes_, keys_.size() - sealed_, pool_.available()});
  for (size_t block = 0; block < blocks; ++block) {
    if (block_checksum(keys_[sealed_ + block], bytes.subspan(block * page_bytes_, page_bytes_)) !=
        checksums[block])
      break;
    pages_.push_back(pool_.allocate());
  }
  return {pages_.begin() + static_cast<ptrdiff_t>(sealed_), pages_.end()};
}

void BlockImport::commit() {
  for (; sealed_ < pages_.size(); ++sealed_, ++imported_blocks_)
    pages_[sealed_] = pool_.seal(pages_[sealed_], keys_[sealed_]);
}

}  // namespace reprise
