#include "gpu/cpu/attention.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <limits>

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

Attention::Attention(const ModelConfig& config, const Kernels& kernels, const PagePool& pages,
                     ThreadPool& threads)
    : kernels_(kernels),
      pages_(pages),
      threads_(threads),
      layout_(config.head_size),
      kv_heads_(config.kv_heads),
      heads_per_kv_(config.query_heads / config.kv_heads) {}

void Attention::plan(std::span<const TokenBatch::Row> rows) {
  rows_ = rows;
  bundles_.clear();
  pieces_.clear();
  sort_rows();
  for (size_t begin = 0, end = 1; begin < sorted_rows_.size(); begin = end++) {
    while (end < sorted_rows_.size() && sorted_rows_[end].shared_ranges > 0) ++end;
    add_bundles(begin, end);
  }
  // Longest first, so that each thread's part ends with its shortest.
  std::ranges::stable_sort(bundles_, std::greater{},
                           [](const Bundle& bundle) { return bundle.queries * bundle.ranges; });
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
    sorted_rows_.push_back(
        {first, sorted_rows_.empty() ? 0 : shared_ranges(*slice, *rows_[sorted_rows_.back().row].slice)});
    for (size_t row = first + 1; row < rows_.size() && rows_[row].slice == slice; ++row)
      sorted_rows_.push_back({row, std::numeric_limits<size_t>::max()});
  }
}

void Attention::add_bundles(size_t first_row, size_t end_row) {
  const size_t end = end_row * heads_per_kv_;
  for (size_t first = first_row * heads_per_kv_; first < end; first += bundle_queries) {
    Bundle bundle{0, first, std::min(bundle_queries, end - first), 0};
    for (size_t query = 0; query < bundle.queries; ++query)
      bundle.ranges = std::max(bundle.ranges, row_of(bundle, query).position / range_tokens + 1);
    for (; bundle.kv_head < kv_heads_; ++bundle.kv_head) bundles_.push_back(bundle);
  }
}

void Attention::split_bundles() {
  size_t partials = 0;
  for (Bundle& bundle : bundles_) {
    bundle.first_partial = partials;
    partials += bundle.queries * bundle.ranges;
  }
  if (partials * sizeof(PartialAttention) > tuning::cpu_split_attention_bytes) return;
  partials_.resize(partials);
  for (const Bundle& bundle : bundles_) {
    const size_t count = std::min<size_t>(bundle.ranges, threads_.threads());
    for (size_t nth = 0; nth < count; ++nth) {
      pieces_.push_back({&bundle, bundle.ranges * nth / count, bundle.ranges * (nth + 1) / count});
    }
  }
}

void Attention::run(size_t layer, const Activations& qkv, Activations& output) {
  if (pieces_.empty()) {
    threads_.run(bundles_.size(), [&](size_t index) { attend_whole(bundles_[index], layer, qkv, output); });
    return;
  }
  threads_.run(pieces_.size(), [&](size_t index) { attend_piece(pieces_[index], layer, qkv); });
  threads_.run(bundles_.size(), [&](size_t index) {
    const Bundle& bundle = bundles_[index];
    PartialAttention* totals = &partials_[bundle.first_partial];
    for (size_t range = 1; range < bundle.ranges; ++range) {
      merge(bundle, range, totals + range * bundle.queries, totals);
    }
    finish(bundle, totals, output);
  });
}

void Attention::attend_whole(const Bundle& bundle, size_t layer, const Activations& qkv,
                             Activations& output) const {
  std::array<Query, bundle_queries> queries;
  std::array<PartialAttention, bundle_queries> totals;
  std::array<PartialAttention, bundle_queries> next;
  pack(bundle, qkv, queries.data());
  attend(bundle, layer, 0, queries.data(), totals.data());
  for (size_t range = 1; range < bundle.ranges; ++range) {
    attend(bundle, layer, range, queries.data(), next.data());
    merge(bundle, range, next.data(), totals.data());
  }
  finish(bundle, totals.data(), output);
}

void Attention::attend_piece(const Piece& piece, size_t layer, const Activations& qkv) {
  const Bundle& bundle = *piece.bundle;
  std::array<Query, bundle_queries> queries;
  pack(bundle, qkv, queries.data());
  for (size_t range = piece.first_range; range < piece.end_range; ++range)
    attend(bundle, layer, range, queries.data(), &partials_[bundle.first_partial + range * bundle.queries]);
}

void Attention::attend(const Bundle& bundle, size_t layer, size_t range, const Query* queries,
                       PartialAttention* results) const {
  for (size_t first = 0, end = 1; first < bundle.queries; first = end++) {
    if (!sees(bundle, first, range)) continue;
    const auto goes_on = [&](size_t query) {
      return (bundle.first_query + query) % heads_per_kv_ != 0 ||
             sorted_row_of(bundle, query).shared_ranges > range;
    };
    while (end < bundle.queries && goes_on(end)) ++end;
    const HeadKv kv = pages_.head(*row_of(bundle, first).slice, layer, bundle.kv_head);
    kernels_.attend({queries + first, end - first}, kv, range, results + first);
  }
}

const Attention::SortedRow& Attention::sorted_row_of(const Bundle& bundle, size_t query) const {
  return sorted_rows_[(bundle.first_query + query) / heads_per_kv_];
}

size_t Attention::column_of(const Bundle& bundle, size_t query) const {
  return (bundle.kv_head * heads_per_kv_ + (bundle.first_query + query) % heads_per_kv_) * layout_.size;
}

void Attention::pack(const Bundle& bundle, const Activations& qkv, Query* queries) const {
  for (size_t query = 0; query < bundle.queries; ++query) {
    const auto row = qkv.row(sorted_row_of(bundle, query).row);
    kernels_.pack_query(row.subspan(column_of(bundle, query), layout_.size), row_of(bundle, query).position,
                        queries[query]);
  }
}

void Attention::merge(const Bundle& bundle, size_t range, const PartialAttention* next,
                      PartialAttention* totals) const {
  for (size_t query = 0; query < bundle.queries; ++query) {
    if (sees(bundle, query, range)) kernels_.merge(totals[query], next[query], layout_);
  }
}

void Attention::finish(const Bundle& bundle, const PartialAttention* totals, Activations& output) const {
  for (size_t query = 0; query < bundle.queries; ++query) {
    float* head = &output.row(sorted_row_of(bundle, query).row)[column_of(bundle, query)];
    const float* values = totals[query].values.data();
    const float inverse = 1 / totals[query].weight;
    for (size_t i = 0; i < layout_.size; ++i) head[i] = values[i] * inverse;
  }
}

}  // namespace reprise::cpu
