#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "gpu/cpu/activations.hpp"
#include "gpu/cpu/kernels.hpp"
#include "gpu/cpu/page_pool.hpp"
#include "gpu/cpu/thread_pool.hpp"
#include "gpu/model/config/model_config.hpp"
#include "gpu/model/layers/token_batch.hpp"

namespace reprise::cpu {

/// What decides how a layer's attention is divided and computed. Layers that agree in it share a plan.
struct AttentionShape {
  explicit AttentionShape(const AttentionSpec& spec)
      : head_size(spec.head_size),
        kv_heads(spec.kv_heads),
        heads_per_kv(spec.query_heads / spec.kv_heads),
        window(spec.window),
        scaled_scores(spec.scaled_scores) {}

  /// The first position that a token attends to.
  uint32_t window_start(uint32_t position) const {
    return window ? position - std::min(position, *window - 1) : 0;
  }

  bool operator==(const AttentionShape&) const = default;

  size_t head_size;
  size_t kv_heads;
  size_t heads_per_kv;
  std::optional<uint32_t> window;
  bool scaled_scores;
};

/// Shares a step's attention among threads. However it is divided, a query's ranges are computed apart and
/// merged from first to last, so the bits are the same. A range that several slices share is read once for
/// all of them.
class Attention {
 public:
  /// One layer's operands.
  struct Pass {
    size_t layer;
    /// A score for each query head, or null.
    const float* sinks;
    const Activations& queries;
    Activations& output;
  };

  Attention(const AttentionSpec& spec, const Kernels& kernels, const PagePool& pages, ThreadPool& threads)
      : shape_(spec),
        kernels_(kernels),
        pages_(pages),
        threads_(threads),
        layout_(pages.layout().head_layout(spec)) {}

  const AttentionShape& shape() const { return shape_; }

  /// Divides the work for `rows`, which must stay as they are until the next plan.
  void plan(std::span<const TokenBatch::Row> rows);
  void run(const Pass& pass);

 private:
  /// A row, in an order that keeps slices with a common prefix together.
  struct SortedRow {
    size_t row;
    /// The leading ranges in which it has the same pages as the row before it.
    size_t shared_ranges;
  };

  /// A group of queries from neighbouring sorted rows that read the same KV head. A query's number is `sorted
  /// row * heads_per_kv + head`, counting only the heads that share that KV head.
  struct Bundle {
    size_t kv_head;
    size_t first_query;
    size_t queries;
    /// The ranges that any of its queries sees.
    size_t first_range;
    size_t end_range;
    /// Where its results start in `partials_`, if the plan splits bundles.
    size_t first_partial = 0;

    size_t ranges() const { return end_range - first_range; }
  };

  /// Consecutive ranges of one bundle. They are consecutive because the kernel prefetches from one into the
  /// next.
  struct Piece {
    const Bundle* bundle;
    size_t first_range;
    size_t end_range;
  };

  static constexpr size_t bundle_queries = 48;

  void sort_rows();
  void add_bundles(size_t first_row, size_t end_row);
  void split_bundles();
  void attend_whole(const Bundle& bundle, const Pass& pass) const;
  void attend_piece(const Piece& piece, const Pass& pass);
  PartialAttention* partials_of(const Bundle& bundle, size_t range);

  /// Gives a result for each of the bundle's queries that sees any of the range.
  void attend(const Bundle& bundle, size_t layer, size_t range, const Query* queries,
              PartialAttention* results) const;

  const SortedRow& sorted_row_of(const Bundle& bundle, size_t query) const;
  const TokenBatch::Row& row_of(const Bundle& bundle, size_t query) const {
    return rows_[sorted_row_of(bundle, query).row];
  }
  size_t head_of(const Bundle& bundle, size_t query) const;
  bool sees(const Bundle& bundle, size_t query, size_t range) const;
  void pack(const Bundle& bundle, const Activations& qkv, Query* queries) const;
  /// Gives each query the attention that it has before any range: its sink, or none.
  void start(const Bundle& bundle, const float* sinks, PartialAttention* totals) const;
  void merge(const Bundle& bundle, size_t range, const PartialAttention* next,
             PartialAttention* totals) const;
  void finish(const Bundle& bundle, PartialAttention* totals, Activations& output) const;

  AttentionShape shape_;
  const Kernels& kernels_;
  const PagePool& pages_;
  ThreadPool& threads_;
  HeadLayout layout_;

  std::span<const TokenBatch::Row> rows_;
  std::vector<SortedRow> sorted_rows_;
  std::vector<Bundle> bundles_;
  /// Empty unless there are too few bundles to keep the threads busy.
  std::vector<Piece> pieces_;
  std::vector<PartialAttention> partials_;
};

}  // namespace reprise::cpu
