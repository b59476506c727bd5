// Products with 16-bit weights.

HWY_BEFORE_NAMESPACE();
namespace reprise::cpu::HWY_NAMESPACE {
namespace {

/// One group of inputs, for one tile of rows.
struct alignas(32) TileGroup {
  std::array<int16_t, tile_rows * group_inputs> values;
  std::array<float, tile_rows> scales;
};

/// Leaves room to square a row of weights after its factors have been applied.
constexpr float largest_squared_length = 1e20F;

constexpr size_t group_elements = group_inputs * panel_columns;

/// One group of a row, each value times its factor, and padded with zeros.
HWY_INLINE std::array<float, group_inputs> group_of(std::span<const float> values, const float* factors,
                                                    size_t group) {
  std::array<float, group_inputs> products;
  const size_t first = group * group_inputs;
  const size_t size = std::min(group_inputs, values.size() - first);
  const auto multiply = [&](size_t i, size_t count) HWY_ATTR {
    store(hn::Mul(load(values.data() + first + i, count), load(factors + first + i, count)),
          products.data() + i);
  };
  // With a constant size, a whole group stays in registers.
  if (size == group_inputs) {
    HWY_UNROLL(16)
    for (size_t i = 0; i < group_inputs; i += lanes) multiply(i, lanes);
  } else {
    products.fill(0);
    for_vectors(size, multiply);
  }
  return products;
}

bool add_input_shares(std::span<const float> weights, float* shares) {
  const float total = sum_of_squares(weights);
  const Floats inverse = all(1 / std::max(total, min_scale));
  for_vectors(weights.size(), [&](size_t i, size_t count) HWY_ATTR {
    const Floats weight = load(weights.data() + i, count);
    store(hn::MulAdd(hn::Mul(weight, weight), inverse, load(shares + i, count)), shares + i, count);
  });
  return total < largest_squared_length;
}

float pack_weights(std::span<const float> weights, const float* factors, int16_t* panel, size_t column) {
  const size_t groups = divide_up(weights.size(), group_inputs);
  float scale = 0;
  for (size_t group = 0; group < groups; ++group)
    scale = std::max(scale, dot_scale(group_of(weights, factors, group)));
  for (size_t group = 0; group < groups; ++group) {
    std::array<int16_t, group_inputs> integers;
    quantize(group_of(weights, factors, group), scale, integers.data(), group_inputs);
    for (size_t k = 0; k < group_inputs; k += 2) {
      hwy::CopyBytes<2 * sizeof(int16_t)>(&integers[k],
                                          panel + group * group_elements + panel_index(k, column));
    }
  }
  return scale;
}

void pack_tile_row(std::span<const float> values, const float* factors, std::byte* input, size_t row) {
  const size_t groups = divide_up(values.size(), group_inputs);
  TileGroup* tile = reinterpret_cast<TileGroup*>(input) + row / tile_rows * groups;
  const size_t r = row % tile_rows;
  // In two loops, so that no group waits for its square root.
  for (size_t group = 0; group < groups; ++group)
    tile[group].scales[r] = dot_scale(group_of(values, factors, group));
  for (size_t group = 0; group < groups; ++group) {
    quantize(group_of(values, factors, group), tile[group].scales[r], &tile[group].values[r * group_inputs],
             group_inputs);
  }
}

HWY_INLINE size_t groups_of(const MatrixView& matrix) {
  return divide_up(matrix.inputs, group_inputs);
}

HWY_INLINE const int16_t* integers_of(const MatrixView& matrix, size_t panel) {
  return reinterpret_cast<const int16_t*>(matrix.panels) + panel * groups_of(matrix) * group_elements;
}

void add_16_bit_weights(const MatrixView& matrix, size_t output, float* sums) {
  const int16_t* panel = integers_of(matrix, output / panel_columns);
  for (size_t i = 0; i < matrix.inputs; ++i) {
    const int16_t integer = panel[panel_index(i, output % panel_columns)];
    sums[i] += static_cast<float>(integer) * matrix.scales[output] * matrix.input_factors[i];
  }
}

/// Fetches from `ahead_bytes` after each panel on, by `step_bytes` for each two terms.
template <size_t Rows, class Ahead>
HWY_NOINLINE void multiply_tile(std::span<const TileGroup> groups, Strip<const int16_t*> weights,
                                float* totals, size_t ahead_bytes, size_t step_bytes) {
  auto aheads = strip_of([&](size_t panel) HWY_ATTR {
    return Ahead(reinterpret_cast<const std::byte*>(weights[panel]) + ahead_bytes, step_bytes);
  });
  for (const TileGroup& input : groups) {
    Tile<Rows> tile;
    tile.template add_terms<group_inputs, group_inputs>(input.values.data(), weights, aheads);
    tile.for_each([&](size_t r, size_t panel, size_t column, Floats sums) HWY_ATTR {
      float* total = totals + r * strip_columns + panel * panel_columns + column;
      store(hn::MulAdd(sums, all(input.scales[r]), load(total)), total);
    });
    for (const int16_t*& panel : weights) panel += group_elements;
  }
}

/// A lone tile goes a group at a time, in streams. Several tiles each go through a whole strip, while the
/// first rows share the fetching of the next.
HWY_FLATTEN void multiply_tiles(const Product& product) {
  const size_t groups = groups_of(*product.matrix);
  const bool is_lone = product.rows <= tile_rows;
  const size_t step_groups = is_lone ? 1 : groups;
  const size_t pairs = step_groups * group_inputs / 2;
  // This many rows take longer than memory does.
  const size_t fetching_rows = std::min<size_t>(product.rows, 24);
  const auto start = [&](size_t panel) HWY_ATTR { return integers_of(*product.matrix, panel); };
  const auto multiply_step = [&](const auto& position_of, size_t step, float* totals) HWY_ATTR {
    const auto weights = strip_of([&](size_t panel) HWY_ATTR {
      return std::exchange(position_of(panel), position_of(panel) + step_groups * group_elements);
    });
    const TileGroup* input = reinterpret_cast<const TileGroup*>(product.input) + step;
    size_t ahead_bytes = is_lone ? lead_bytes : pairs * pair_bytes;
    for (size_t row = 0; row < product.rows; row += tile_rows, input += groups) {
      const size_t rows = std::min(tile_rows, product.rows - row);
      const size_t step_bytes = row < fetching_rows ? divide_up(pair_bytes * rows, fetching_rows) : 0;
      with_tile_shape(rows, step_bytes > 0, [&]<size_t Rows, class Ahead>() HWY_ATTR {
        multiply_tile<Rows, Ahead>({input, step_groups}, weights, totals + row * strip_columns, ahead_bytes,
                                   step_bytes);
      });
      ahead_bytes += step_bytes * pairs;
    }
  };
  multiply_panels(product, groups / step_groups, start, multiply_step);
}

}  // namespace
}  // namespace reprise::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
