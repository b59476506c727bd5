#include "gpu/cpu/attention.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <limits>
#include <numbers>
#include <utility>

#include "gpu/cpu/tuning.hpp"

namespace reprise::cpu {
namespace {

/// Counts the leading ranges that two slices share. No slice writes to a shared page, so the positions of
/// both are past these ranges.
size_t shared_ranges(const Slice& one, const Slice& other) {
  const auto pages =
      static_cast<size_t>(std::ranges::mismatch(one.pages, other.pages).in1 - one.pages.begin());
  const size_t ranges = pages * panel_columns / range_tokens;
  // Sharing a small fraction saves less than it costs to alternate between the two slices for the rest.
  constexpr size_t min_shared_divisor = 8;
  return ranges * range_tokens * min_shared_divisor >= std::max(one.position, other.position) ? ranges : 0;
}

}  // namespace

void Attention::plan(std::span<const TokenBatch::Row> rows) {
  rows_ = rows;
  bundles_.clear();
  pieces_.clear();
  sort_rows();
  for (size_t begin = 0, end = 1; begin < sorted_rows_.size(); begin = end++) {
    while (end < sorted_rows_.size() && sorted_rows_[end].shared_ranges > 0) ++end;
    add_bundles(begin, end);
  }
  // Longest first, so that each thread's part ends with its shortest. Then by head, so that a prompt's
  // bundles find their KV in the cache.
  std::ranges::stable_sort(bundles_, std::greater{}, [&](const Bundle& bundle) {
    return std::pair(bundle.queries * bundle.ranges(), shape_.kv_heads - bundle.kv_head);
  });
  if (threads_.threads() > 1 && bundles_.size() < size_t{4} * threads_.threads()) split_bundles();
}

void Attention::sort_rows() {
  std::vector<size_t> first_rows;
  for (size_t row = 0; row < rows_.size(); ++row) {
    if (row == 0 || rows_[row].slice != rows_[row - 1].slice) first_rows.push_back(row);
  }
  std::ranges::sort(first_rows, [&](size_t one, size_t other) {
    return rows_[one].slice->pages < rows_[other].slice->pages;
  });

  sorted_rows_.clear();
  for (const size_t first : first_rows) {
    const Slice* slice = rows_[first].slice;
    // Two slices' windows seldom cover the same positions, and their window pages may differ.
    const bool may_share = !sorted_rows_.empty() && !shape_.window;
    sorted_rows_.push_back(
        {first, may_share ? shared_ranges(*slice, *rows_[sorted_rows_.back().row].slice) : 0});
    for (size_t row = first + 1; row < rows_.size() && rows_[row].slice == slice; ++row)
      sorted_rows_.push_back({row, std::numeric_limits<size_t>::max()});
  }
}

void Attention::add_bundles(size_t first_row, size_t end_row) {
  const size_t end = end_row * shape_.heads_per_kv;
  for (size_t first = first_row * shape_.heads_per_kv; first < end; first += bundle_queries) {
    Bundle bundle{0, first, std::min(bundle_queries, end - first), 0, 0};
    bundle.first_range = shape_.window_start(row_of(bundle, 0).position) / range_tokens;
    for (size_t query = 0; query < bundle.queries; ++query)
      bundle.end_range = std::max(bundle.end_range, row_of(bundle, query).position / range_tokens + 1);
    for (; bundle.kv_head < shape_.kv_heads; ++bundle.kv_head) bundles_.push_back(bundle);
  }
}

void Attention::split_bundles() {
  size_t partials = 0;
  for (Bundle& bundle : bundles_) {
    bundle.first_partial = partials;
    partials += bundle.queries * bundle.ranges();
  }
  if (partials * sizeof(PartialAttention) > tuning::cpu_split_attention_bytes) return;
  if (partials > partials_.size()) partials_.resize(partials);
  for (const Bundle& bundle : bundles_) {
    const size_t count = std::min<size_t>(bundle.ranges(), threads_.threads());
    const auto boundary = [&](size_t nth) { return bundle.first_range + bundle.ranges() * nth / count; };
    for (size_t nth = 0; nth < count; ++nth) pieces_.push_back({&bundle, boundary(nth), boundary(nth + 1)});
  }
}

void Attention::run(const Pass& pass) {
  if (pieces_.empty()) {
    threads_.run(bundles_.size(), [&](size_t index) { attend_whole(bundles_[index], pass); });
    return;
  }
  threads_.run(pieces_.size(), [&](size_t index) { attend_piece(pieces_[index], pass); });
  threads_.run(bundles_.size(), [&](size_t index) {
    const Bundle& bundle = bundles_[index];
    std::array<PartialAttention, bundle_queries> totals;
    start(bundle, pass.sinks, totals.data());
    for (size_t range = bundle.first_range; range < bundle.end_range; ++range)
      merge(bundle, range, partials_of(bundle, range), totals.data());
    finish(bundle, totals.data(), pass.output);
  });
}

void Attention::attend_whole(const Bundle& bundle, const Pass& pass) const {
  std::array<Query, bundle_queries> queries;
  std::array<PartialAttention, bundle_queries> totals;
  std::array<PartialAttention, bundle_queries> next;
  pack(bundle, pass.queries, queries.data());
  start(bundle, pass.sinks, totals.data());
  for (size_t range = bundle.first_range; range < bundle.end_range; ++range) {
    attend(bundle, pass.layer, range, queries.data(), next.data());
    merge(bundle, range, next.data(), totals.data());
  }
  finish(bundle, totals.data(), pass.output);
}

void Attention::attend_piece(const Piece& piece, const Pass& pass) {
  const Bundle& bundle = *piece.bundle;
  std::array<Query, bundle_queries> queries;
  pack(bundle, pass.queries, queries.data());
  for (size_t range = piece.first_range; range < piece.end_range; ++range)
    attend(bundle, pass.layer, range, queries.data(), partials_of(bundle, range));
}

PartialAttention* Attention::partials_of(const Bundle& bundle, size_t range) {
  return &partials_[bundle.first_partial + (range - bundle.first_range) * bundle.queries];
}

void Attention::attend(const Bundle& bundle, size_t layer, size_t range, const Query* queries,
                       PartialAttention* results) const {
  for (size_t first = 0, end = 1; first < bundle.queries; first = end++) {
    if (!sees(bundle, first, range)) continue;
    const auto goes_on = [&](size_t query) {
      return (bundle.first_query + query) % shape_.heads_per_kv != 0 ||
             sorted_row_of(bundle, query).shared_ranges > range;
    };
    while (end < bundle.queries && goes_on(end) && (!shape_.window || sees(bundle, end, range))) ++end;
    const HeadKv kv = pages_.head(*row_of(bundle, first).slice, layer, bundle.kv_head);
    kernels_.attend({queries + first, end - first}, kv, range, results + first);
  }
}

const Attention::SortedRow& Attention::sorted_row_of(const Bundle& bundle, size_t query) const {
  return sorted_rows_[(bundle.first_query + query) / shape_.heads_per_kv];
}

size_t Attention::head_of(const Bundle& bundle, size_t query) const {
  return bundle.kv_head * shape_.heads_per_kv + (bundle.first_query + query) % shape_.heads_per_kv;
}

bool Attention::sees(const Bundle& bundle, size_t query, size_t range) const {
  const uint32_t position = row_of(bundle, query).position;
  return shape_.window_start(position) / range_tokens <= range && range <= position / range_tokens;
}

void Attention::pack(const Bundle& bundle, const Activations& qkv, Query* queries) const {
  const float divisor = shape_.scaled_scores ? std::sqrt(static_cast<float>(layout_.size)) : 1;
  for (size_t query = 0; query < bundle.queries; ++query) {
    const auto row = qkv.row(sorted_row_of(bundle, query).row);
    Query& packed = queries[query];
    kernels_.pack_query(&row[head_of(bundle, query) * layout_.size], layout_, divisor, packed);
    packed.position = row_of(bundle, query).position;
    packed.first_position = shape_.window_start(packed.position);
  }
}

void Attention::start(const Bundle& bundle, const float* sinks, PartialAttention* totals) const {
  for (size_t query = 0; query < bundle.queries; ++query) {
    PartialAttention& total = totals[query];
    std::fill_n(total.values.begin(), layout_.padded_size, 0.0F);
    total.peak = sinks != nullptr ? sinks[head_of(bundle, query)] * std::numbers::log2e_v<float>
                                  : -std::numeric_limits<float>::infinity();
    total.weight = sinks != nullptr ? 1 : 0;
  }
}

void Attention::merge(const Bundle& bundle, size_t range, const PartialAttention* next,
                      PartialAttention* totals) const {
  for (size_t query = 0; query < bundle.queries; ++query) {
    if (sees(bundle, query, range)) kernels_.merge(totals[query], next[query], layout_);
  }
}

void Attention::finish(const Bundle& bundle, PartialAttention* totals, Activations& output) const {
  for (size_t query = 0; query < bundle.queries; ++query) {
    float* head = &output.row(sorted_row_of(bundle, query).row)[head_of(bundle, query) * layout_.size];
    kernels_.finish_attention(totals[query], layout_, head);
  }
}

}  // namespace reprise::cpu
