#include "gpu/cpu/attention.hpp"

#include <algorithm>
#include <array>
#include <functional>

namespace reprise::cpu {

Attention::Attention(const ModelConfig& config, const Kernels& kernels, const PagePool& pages,
                     ThreadPool& threads)
    : kernels_(kernels),
      pages_(pages),
      threads_(threads),
      layout_(config.head_size),
      kv_heads_(config.kv_heads),
      heads_per_kv_(config.query_heads / config.kv_heads) {}

void Attention::plan(std::span<const Batch::Row> rows) {
  rows_ = rows;
  bundles_.clear();
  pieces_.clear();
  for (size_t begin = 0, end = 0; begin < rows.size(); begin = end) {
    while (end < rows.size() && rows[end].slice == rows[begin].slice) ++end;
    for (size_t kv_head = 0; kv_head < kv_heads_; ++kv_head) {
      for (size_t first = begin * heads_per_kv_; first < end * heads_per_kv_; first += bundle_queries) {
        const size_t queries = std::min(bundle_queries, end * heads_per_kv_ - first);
        const size_t last_position = rows[(first + queries - 1) / heads_per_kv_].position;
        bundles_.push_back({kv_head, first, queries, last_position / range_tokens + 1});
      }
    }
  }
  // Longest first, so that the threads end together.
  std::ranges::stable_sort(bundles_, std::greater{},
                           [](const Bundle& bundle) { return bundle.queries * bundle.ranges; });
  if (threads_.threads() > 1 && bundles_.size() < size_t{4} * threads_.threads()) split_bundles();
}

void Attention::split_bundles() {
  size_t partials = 0;
  for (Bundle& bundle : bundles_) {
    bundle.first_partial = partials;
    partials += bundle.queries * bundle.ranges;
  }
  if (partials * sizeof(PartialAttention) > limits::cpu_split_attention_bytes) return;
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
  const HeadKv kv = pages_.head(*row_of(bundle, 0).slice, layer, bundle.kv_head);
  kernels_.attend({queries.data(), bundle.queries}, kv, 0, totals.data());
  for (size_t range = 1; range < bundle.ranges; ++range) {
    const size_t skipped = queries_before(bundle, range);
    kernels_.attend({&queries[skipped], bundle.queries - skipped}, kv, range, &next[skipped]);
    merge(bundle, range, next.data(), totals.data());
  }
  finish(bundle, totals.data(), output);
}

void Attention::attend_piece(const Piece& piece, size_t layer, const Activations& qkv) {
  const Bundle& bundle = *piece.bundle;
  std::array<Query, bundle_queries> queries;
  pack(bundle, qkv, queries.data());
  const HeadKv kv = pages_.head(*row_of(bundle, 0).slice, layer, bundle.kv_head);
  for (size_t range = piece.first_range; range < piece.end_range; ++range) {
    const size_t skipped = queries_before(bundle, range);
    kernels_.attend({&queries[skipped], bundle.queries - skipped}, kv, range,
                    &partials_[bundle.first_partial + range * bundle.queries + skipped]);
  }
}

const Batch::Row& Attention::row_of(const Bundle& bundle, size_t query) const {
  return rows_[(bundle.first_query + query) / heads_per_kv_];
}

size_t Attention::column_of(const Bundle& bundle, size_t query) const {
  return (bundle.kv_head * heads_per_kv_ + (bundle.first_query + query) % heads_per_kv_) * layout_.size;
}

size_t Attention::queries_before(const Bundle& bundle, size_t range) const {
  size_t query = 0;
  while (row_of(bundle, query).position < range * range_tokens) ++query;
  return query;
}

void Attention::pack(const Bundle& bundle, const Activations& qkv, Query* queries) const {
  for (size_t query = 0; query < bundle.queries; ++query) {
    const auto row = qkv.row((bundle.first_query + query) / heads_per_kv_);
    kernels_.pack_query(row.subspan(column_of(bundle, query), layout_.size), row_of(bundle, query).position,
                        queries[query]);
  }
}

void Attention::merge(const Bundle& bundle, size_t range, const PartialAttention* next,
                      PartialAttention* totals) const {
  for (size_t query = queries_before(bundle, range); query < bundle.queries; ++query) {
    kernels_.merge(totals[query], next[query], layout_);
  }
}

void Attention::finish(const Bundle& bundle, const PartialAttention* totals, Activations& output) const {
  for (size_t query = 0; query < bundle.queries; ++query) {
    float* head = &output.row((bundle.first_query + query) / heads_per_kv_)[column_of(bundle, query)];
    const float* values = totals[query].values.data();
    const float inverse = 1 / totals[query].weight;
    for (size_t i = 0; i < layout_.size; ++i) head[i] = values[i] * inverse;
  }
}

}  // namespace reprise::cpu
