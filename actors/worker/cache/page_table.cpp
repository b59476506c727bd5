#include "actors/worker/cache/page_table.hpp"

namespace reprise {

PageTable::PageTable(BlockPool& pool, std::span<const BlockKey> keys) {
  for (const BlockKey& key : keys) {
    const std::optional<Page> page = pool.find(key);
    if (page) pool.pin(*page);
    pages_.push_back(page.value_or(hole));
    fills_.push_back(page ? Fill::full : Fill::empty);
    ++(page ? non_empty_ : holes_);
  }
}

void PageTable::set_fill(size_t block, Fill fill) {
  if (fills_.at(block) != Fill::empty) --non_empty_;
  if (fill != Fill::empty) ++non_empty_;
  fills_[block] = fill;
}

std::vector<Page> PageTable::first_pages(size_t count) const {
  return {pages_.begin(), pages_.begin() + static_cast<ptrdiff_t>(count)};
}

void PageTable::grow(BlockPool& pool, size_t blocks) {
  for (auto page = pages_.begin(); holes_ > 0; ++page) {
    if (*page != hole) continue;
    *page = pool.allocate();
    --holes_;
  }
  while (pages_.size() < blocks) pages_.push_back(pool.allocate());
  fills_.resize(blocks, Fill::empty);
}

void PageTable::cache_block(BlockPool& pool, const BlockLabel& label, const Claim& claim) {
  set_fill(label.depth, Fill::full);
  Page& page = pages_[label.depth];
  if (pool.cache_block(page, label, claim)) return;
  pool.release(page, claim);
  page = *pool.find(label.key);
  pool.pin(page);
}

void PageTable::release(BlockPool& pool, const Claim& claim) {
  for (const Page page : pages_) {
    if (page != hole) pool.release(page, claim);
  }
}

}  // namespace reprise
