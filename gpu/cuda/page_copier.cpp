#include "gpu/cuda/page_copier.hpp"

#include <algorithm>
#include <utility>

#include "gpu/cuda/tuning.hpp"
#include "schema/error.hpp"

namespace reprise::cuda {

PageCopier::PageCopier(Direction direction, const EngineInfo& engine, const Buffer& pool)
    : direction_(direction),
      pages_(engine.pages),
      page_bytes_(engine.page_bytes),
      pool_(pool),
      stage_pages_(std::max<size_t>(tuning::cuda_staging_bytes / page_bytes_, 1)) {
  for (Stage& stage : stages_) stage.memory = Buffer(Place::pinned_host, stage_pages_ * page_bytes_);
}

void PageCopier::copy(std::span<const PageCopy> copies) {
  std::vector<PageCopy> staged;
  for (const PageCopy& copy : copies) {
    ensure(std::to_underlying(copy.page) < pages_, "a copied page is in the pool");
    if (is_reachable(copy.host)) {
      queue(copy.page, copy.host);
    } else {
      staged.push_back(copy);
    }
  }

  for (size_t first = 0; first < staged.size(); first += stage_pages_) {
    Stage& stage = stages_[first / stage_pages_ % stages_.size()];
    complete(stage);
    begin(stage, std::span(staged).subspan(first, std::min(stage_pages_, staged.size() - first)));
  }
  for (Stage& stage : stages_) complete(stage);
  done_.record(stream_);
  done_.await();
}

void PageCopier::queue(Page page, std::byte* reachable) const {
  std::byte* on_device = pool_.as() + std::to_underlying(page) * page_bytes_;
  if (direction_ == Direction::to_host) {
    stream_.copy(reachable, on_device, page_bytes_);
  } else {
    stream_.copy(on_device, reachable, page_bytes_);
  }
}

void PageCopier::begin(Stage& stage, std::span<const PageCopy> copies) const {
  stage.copies = copies;
  std::byte* slot = stage.memory.as();
  for (const auto& [page, host] : copies) {
    if (direction_ == Direction::to_device) std::copy_n(host, page_bytes_, slot);
    queue(page, slot);
    slot += page_bytes_;
  }
  stage.copied.record(stream_);
}

void PageCopier::complete(Stage& stage) const {
  stage.copied.await();
  const std::byte* slot = stage.memory.as();
  for (const auto& [page, host] : std::exchange(stage.copies, {})) {
    if (direction_ == Direction::to_host) std::copy_n(slot, page_bytes_, host);
    slot += page_bytes_;
  }
}

}  // namespace reprise::cuda
