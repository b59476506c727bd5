#include "gpu/cpu/page_pool.hpp"

#include <algorithm>

namespace reprise::cpu {

HeadKv PagePool::head(const Slice& slice, size_t layer, size_t kv_head) const {
  const CacheLayout::HeadPlace& place = layout_.head(layer, kv_head);
  HeadKv kv{layout_.head_layout(config_.attention(layer)), memory_.as<std::byte>() + place.offset,
            layout_.page_bytes(), slice.pages};
  if (place.is_in_window_group) {
    kv.pages = std::span(slice.window.pages).subspan(place.page);
    kv.first_block = slice.window.first_block;
    kv.block_pages = layout_.spec().window_pages;
  }
  return kv;
}

void PagePool::clear_window_padding(const WindowPages& window, size_t block) const {
  const size_t block_pages = layout_.spec().window_pages;
  for (size_t nth = 0; nth < block_pages; ++nth) {
    const Page page = window.pages[(block - window.first_block) * block_pages + nth];
    std::ranges::fill(bytes_of(page).subspan(layout_.window_page_fill(nth)), std::byte{0});
  }
}

void PagePool::for_state_parts(std::span<const Page> state, size_t offset, size_t count,
                               const auto& copy) const {
  const size_t page_floats = layout_.page_bytes() / sizeof(float);
  for (size_t done = 0; done < count;) {
    const size_t first = (offset + done) % page_floats;
    const size_t part = std::min(count - done, page_floats - first);
    auto* page = reinterpret_cast<float*>(bytes_of(state[(offset + done) / page_floats]).data());
    copy(std::span(page + first, part), done);
    done += part;
  }
}

void PagePool::read_state(std::span<const Page> state, size_t offset, std::span<float> into) const {
  if (state.empty()) {
    std::ranges::fill(into, 0.0F);
    return;
  }
  for_state_parts(state, offset, into.size(),
                  [&](std::span<float> part, size_t done) { std::ranges::copy(part, &into[done]); });
}

void PagePool::write_state(std::span<const Page> state, size_t offset, std::span<const float> floats) const {
  for_state_parts(state, offset, floats.size(), [&](std::span<float> part, size_t done) {
    std::copy_n(&floats[done], part.size(), part.begin());
  });
  const size_t end = offset + floats.size();
  if (end != layout_.state_floats()) return;
  const size_t padding = state.size() * layout_.page_bytes() / sizeof(float) - end;
  for_state_parts(state, end, padding, [](std::span<float> part, size_t) { std::ranges::fill(part, 0.0F); });
}

}  // namespace reprise::cpu
