#include "apps/vllm/page_layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "actors/kv/tuning.hpp"
#include "apps/vllm/tuning.hpp"
#include "schema/error.hpp"
#include "schema/limits.hpp"

namespace reprise::connector {

PageLayout::PageLayout(const reprise_pages& pages) : page_count(pages.pages), page_parts(pages.page_parts) {
  if (page_count == 0 || page_parts == 0) throw Error::invalid("the pages have no slots");
  if (pages.regions == nullptr || pages.region_count == 0 || pages.region_count > limits::connector_regions)
    throw Error::invalid(fmt::format("a block has from 1 to {} regions", limits::connector_regions));

  uint64_t address_bits = 16;
  for (const reprise_region& region : std::span(pages.regions, pages.region_count)) {
    const uint64_t runs = uint64_t{region.heads} * region.runs;
    if (region.base == nullptr || runs == 0 || region.run_bytes == 0)
      throw Error::invalid(fmt::format("region {} is empty", regions.size()));
    if (runs > (limits::bulk_bytes - block_bytes) / region.run_bytes)
      throw Error::invalid(fmt::format("a block may have at most {} bytes", limits::bulk_bytes));
    regions.push_back({region, block_bytes});
    block_bytes += static_cast<uint32_t>(runs * region.run_bytes);
    address_bits |= reinterpret_cast<uintptr_t>(region.base) | region.page_stride | region.part_stride |
                    region.head_stride | region.run_stride | region.run_bytes;
  }
  unit_bytes = 1U << std::countr_zero(address_bits);
}

void PageLayout::check(std::span<const uint32_t> slots) const {
  for (const uint32_t slot : slots) {
    if (slot / page_parts >= page_count)
      throw Error::invalid(fmt::format("slot {} is beyond {} pages of {}", slot, page_count, page_parts));
  }
}

uint32_t PageLayout::run_blocks() const {
  return std::clamp<uint32_t>(tuning::block_run_bytes / block_bytes, 1, tuning::connector_run_blocks);
}

}  // namespace reprise::connector
