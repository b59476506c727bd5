// Attention over pages, one range of positions at a time.

HWY_BEFORE_NAMESPACE();
namespace reprise::cpu::HWY_NAMESPACE {
namespace {

/// A range's weights add up to at most this plus their rounding. Times `largest_value`, that is under 2^31.
constexpr float weight_budget = (1 << 18) - range_tokens;

constexpr size_t range_blocks = range_tokens / panel_columns;

/// Some of a range's slots, or of its blocks, counted from its start.
struct Extent {
  size_t begin;
  size_t end;

  size_t size() const { return end - begin; }
  Extent blocks() const { return {begin / panel_columns, divide_up(end, panel_columns)}; }
  Extent slots() const { return {begin * panel_columns, end * panel_columns}; }
};

/// The slots of a range from the first that one query sees to the last that the other does.
HWY_INLINE Extent visible_slots(size_t range, const Query& first, const Query& last) {
  const size_t start = range * range_tokens;
  return {std::max<size_t>(first.first_position, start) - start,
          std::min(range_tokens, last.position + 1 - start)};
}

/// Where some blocks of one range of one head lie. They are read in squares of 16 tokens by 16 dimensions:
/// the keys block by block, and then the values dimension by dimension.
///
/// The squares are listed in that order, so that reading ahead follows it by a short lead. A long lead would
/// run ahead of memory, and the CPU drops the prefetches that it has no room for.
template <class Element>
class RangeSquares {
 public:
  using Square = const Element*;

  RangeSquares(const HeadKv& kv, size_t range, Extent blocks)
      : size_(kv.layout.padded_size), block_squares_(size_ / panel_columns), blocks_(blocks) {
    const auto block_at = [&](size_t b)
                              HWY_ATTR { return head_block<Element>(kv, range * range_blocks + b); };
    Square* keys = squares_.data();
    Square* values = keys + blocks.size() * block_squares_;
    const size_t count = block_squares_;
    for (size_t b = blocks.begin; b < blocks.end; ++b, ++values) {
      const HeadBlock block = heads_[b] = block_at(b);
      for (size_t nth = 0; nth < count; ++nth) {
        *keys++ = block.keys + nth * square_elements;
        values[nth * blocks.size()] = block.keys + (count + nth) * square_elements;
      }
    }
    Square* next = squares_.data() + 2 * blocks.size() * count;
    const Square* end = next + lead_squares;
    const size_t last = kv.last_block() - range * range_blocks;
    for (size_t b = blocks.end; next != end; ++b) {
      const Element* first = block_at(std::min(b, last)).keys;
      for (size_t nth = 0; nth < count && next != end; ++nth) *next++ = first + nth * square_elements;
    }
  }

  size_t block_squares() const { return block_squares_; }
  const Square* keys(size_t b) const { return squares_.data() + (b - blocks_.begin) * block_squares_; }
  const Square* values(size_t b, size_t panel) const {
    return keys(blocks_.end) + panel * blocks_.size() + (b - blocks_.begin);
  }
  const float* key_scales(size_t b) const { return heads_[b].key_scales(size_); }
  const float* value_scales(size_t b) const { return heads_[b].value_scales(size_); }

  /// Adds the terms of the `nth` square after each of `firsts` to a tile whose rows are `RowStride` apart.
  template <size_t RowStride, class Ahead>
  static HWY_INLINE void add(const int16_t* rows, const Strip<const Square*>& firsts, size_t nth,
                             auto& tile) {
    auto aheads = strip_of([&](size_t panel) HWY_ATTR {
      return Ahead(firsts[panel][nth + lead_squares], 2 * panel_columns * sizeof(Element));
    });
    const auto squares = strip_of([&](size_t panel) HWY_ATTR { return firsts[panel][nth]; });
    tile.template add_terms<panel_columns, RowStride>(rows + nth * panel_columns, squares, aheads);
  }

 private:
  static constexpr size_t lead_bytes = 3072;
  static constexpr size_t square_elements = panel_columns * panel_columns;
  static constexpr size_t lead_squares = lead_bytes / (square_elements * sizeof(Element));

  size_t size_;
  size_t block_squares_;
  Extent blocks_;
  std::array<HeadBlock<Element>, range_blocks> heads_;
  /// It ends with the first keys of the next range.
  std::array<Square, 2 * range_blocks * limits::model_head_size / panel_columns + lead_squares> squares_;
};

/// The panels of a strip from `first` on. One that would reach `end` repeats the one before.
HWY_INLINE Strip<size_t> panels_from(size_t first, size_t end) {
  return strip_of([&](size_t panel) HWY_ATTR { return std::min(first + panel, end - 1); });
}

/// A tile's scratch space.
struct TileScores {
  /// Zero past the last query's position, where the page holds stale bytes.
  HWY_ALIGN std::array<float, range_tokens> value_scales;
  HWY_ALIGN std::array<float, tile_rows * range_tokens> scores;
  HWY_ALIGN std::array<int16_t, tile_rows * range_tokens> weights;
  std::array<float, tile_rows> weight_scales;
};

template <size_t Rows, class Ahead, class Squares>
HWY_NOINLINE void score_keys(const Query* queries, const Squares& squares, Extent blocks,
                             TileScores& tile_scores) {
  constexpr size_t query_stride = sizeof(Query) / sizeof(int16_t);
  for (size_t first = blocks.begin; first < blocks.end; first += strip_panels) {
    const Strip<size_t> strip = panels_from(first, blocks.end);
    for (const size_t b : strip) {
      Ahead(squares.key_scales(std::min(b + 2, blocks.end - 1)), 0).advance();
      Ahead(squares.value_scales(b), 0).advance();
    }
    const auto keys = strip_of([&](size_t panel) HWY_ATTR { return squares.keys(strip[panel]); });
    const auto scales = strip_of([&](size_t panel) HWY_ATTR { return squares.key_scales(strip[panel]); });
    Tile<Rows> tile;
    for (size_t nth = 0; nth < squares.block_squares(); ++nth)
      Squares::template add<query_stride, Ahead>(queries->values.data(), keys, nth, tile);
    tile.for_each([&](size_t r, size_t panel, size_t column, Floats sums) HWY_ATTR {
      float* scores = tile_scores.scores.data() + r * range_tokens + strip[panel] * panel_columns;
      store(hn::Mul(sums, load(scales[panel] + column)), scores + column);
    });
  }
}

/// Hides the scores that a query does not see, and gives the highest of the rest.
HWY_INLINE float mask_scores(float* scores, Extent slots, Extent visible) {
  std::fill(scores + slots.begin, scores + visible.begin, -infinity);
  std::fill(scores + visible.end, scores + slots.end, -infinity);
  Floats peaks = all(-infinity);
  HWY_UNROLL(4)
  for (size_t i = slots.begin; i < slots.end; i += lanes) peaks = hn::Max(peaks, load(scores + i));
  return hn::ReduceMax(f32, peaks);
}

/// Turns the scores into integer weights, with the values' scales folded in. Positions that a query does not
/// see add exact zeros, so the result does not depend on `slots`.
///
/// Each stage is done for all the rows before the next, so that no row waits for its own sums.
HWY_NOINLINE void weigh_scores(std::span<const Query> queries, size_t range, Extent slots, TileScores& tile,
                               PartialAttention* results) {
  std::array<float, tile_rows> peaks;
  for (size_t r = 0; r < queries.size(); ++r)
    peaks[r] =
        mask_scores(&tile.scores[r * range_tokens], slots, visible_slots(range, queries[r], queries[r]));

  for (size_t r = 0; r < queries.size(); ++r) {
    float* scores = &tile.scores[r * range_tokens];
    const Floats peak = all(peaks[r]);
    const Floats to_bits = all(queries[r].scale);
    Floats total = all(0);
    Floats scaled_total = all(0);
    Floats scaled_peak = all(0);
    for (size_t i = slots.begin; i < slots.end; i += lanes) {
      const Floats weight = power_of_two(hn::Mul(hn::Sub(load(scores + i), peak), to_bits));
      const Floats scaled = hn::Mul(weight, load(tile.value_scales.data() + i));
      total = hn::Add(total, weight);
      scaled_total = hn::Add(scaled_total, scaled);
      scaled_peak = hn::Max(scaled_peak, scaled);
      store(scaled, scores + i);
    }
    results[r].peak = peaks[r] * queries[r].scale;
    results[r].weight = hn::ReduceSum(f32, total);
    tile.weight_scales[r] = std::max(hn::ReduceSum(f32, scaled_total) * (1 / weight_budget),
                                     hn::ReduceMax(f32, scaled_peak) * (1 / largest_integer));
  }

  for (size_t r = 0; r < queries.size(); ++r) {
    const size_t first = r * range_tokens + slots.begin;
    quantize({&tile.scores[first], slots.size()}, tile.weight_scales[r], &tile.weights[first], slots.size());
  }
}

template <size_t Rows, class Ahead, class Squares>
HWY_NOINLINE void mix_values(const Squares& squares, Extent blocks, const TileScores& tile_scores,
                             PartialAttention* results) {
  const int16_t* weights = tile_scores.weights.data() + blocks.slots().begin;
  for (size_t first = 0; first < squares.block_squares(); first += strip_panels) {
    const Strip<size_t> strip = panels_from(first, squares.block_squares());
    const auto values =
        strip_of([&](size_t panel) HWY_ATTR { return squares.values(blocks.begin, strip[panel]); });
    Tile<Rows> tile;
    for (size_t nth = 0; nth < blocks.size(); ++nth)
      Squares::template add<range_tokens, Ahead>(weights, values, nth, tile);
    tile.for_each([&](size_t r, size_t panel, size_t column, Floats sums) HWY_ATTR {
      float* mixed = results[r].values.data() + strip[panel] * panel_columns;
      store(hn::Mul(sums, all(tile_scores.weight_scales[r])), mixed + column);
    });
  }
}

void gather_value_scales(const auto& squares, Extent visible, TileScores& tile) {
  for (size_t b = visible.blocks().begin; b < visible.blocks().end; ++b)
    hwy::CopyBytes<panel_columns * sizeof(float)>(squares.value_scales(b),
                                                  &tile.value_scales[b * panel_columns]);
  std::fill(tile.value_scales.begin() + visible.end, tile.value_scales.end(), 0.0F);
}

template <class Element>
void attend_as(std::span<const Query> queries, const HeadKv& kv, size_t range, PartialAttention* results) {
  const Extent visible = visible_slots(range, queries.front(), queries.back());
  const RangeSquares<Element> squares(kv, range, visible.blocks());
  TileScores scores;
  for (size_t first = 0; first < queries.size(); first += tile_rows) {
    const auto rows = queries.subspan(first, std::min(tile_rows, queries.size() - first));
    const Extent blocks = visible_slots(range, rows.front(), rows.back()).blocks();
    with_tile_shape(rows.size(), first == 0, [&]<size_t Rows, class Ahead>() HWY_ATTR {
      score_keys<Rows, Ahead>(rows.data(), squares, blocks, scores);
      // By now the scales have arrived in the cache.
      if (first == 0) gather_value_scales(squares, visible, scores);
      weigh_scores(rows, range, blocks.slots(), scores, results + first);
      mix_values<Rows, Ahead>(squares, blocks, scores, results + first);
    });
  }
}

void attend(std::span<const Query> queries, const HeadKv& kv, size_t range, PartialAttention* results) {
  (kv.layout.kv_bits == 8 ? attend_as<int8_t> : attend_as<int16_t>)(queries, kv, range, results);
}

void merge(PartialAttention& total, const PartialAttention& next, const HeadLayout& layout) {
  const float peak = std::max(total.peak, next.peak);
  const Floats total_share = power_of_two(all(total.peak - peak));
  const Floats next_share = power_of_two(all(next.peak - peak));
  for (size_t i = 0; i < layout.padded_size; i += lanes) {
    float* values = total.values.data() + i;
    store(hn::MulAdd(load(values), total_share, hn::Mul(load(next.values.data() + i), next_share)), values);
  }
  total.weight = total.weight * hn::GetLane(total_share) + next.weight * hn::GetLane(next_share);
  total.peak = peak;
}

}  // namespace
}  // namespace reprise::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
