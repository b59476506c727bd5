// Matrix products.

HWY_BEFORE_NAMESPACE();
namespace reprise::cpu::HWY_NAMESPACE {
namespace {

/// One group of inputs, for one tile of rows.
struct alignas(32) TileGroup {
  std::array<int16_t, tile_rows * group_inputs> values;
  std::array<float, tile_rows> scales;
};

constexpr size_t group_elements = group_inputs * panel_columns;

HWY_INLINE std::span<const float> group_of(std::span<const float> values, size_t group) {
  const auto rest = values.subspan(group * group_inputs);
  return rest.first(std::min(group_inputs, rest.size()));
}

float pack_weights(std::span<const float> weights, int16_t* panel, size_t column) {
  const size_t groups = divide_up(weights.size(), group_inputs);
  float scale = 0;
  for (size_t group = 0; group < groups; ++group)
    scale = std::max(scale, dot_scale(group_of(weights, group)));
  for (size_t group = 0; group < groups; ++group) {
    std::array<int16_t, group_inputs> integers;
    quantize(group_of(weights, group), scale, integers.data(), group_inputs);
    for (size_t k = 0; k < group_inputs; k += 2) {
      hwy::CopyBytes<2 * sizeof(int16_t)>(&integers[k],
                                          panel + group * group_elements + panel_index(k, column));
    }
  }
  return scale;
}

void pack_input(std::span<const float> values, std::byte* input, size_t row) {
  const size_t groups = divide_up(values.size(), group_inputs);
  TileGroup* tile = reinterpret_cast<TileGroup*>(input) + row / tile_rows * groups;
  const size_t r = row % tile_rows;
  for (size_t group = 0; group < groups; ++group) tile[group].scales[r] = dot_scale(group_of(values, group));
  for (size_t group = 0; group < groups; ++group) {
    quantize(group_of(values, group), tile[group].scales[r], &tile[group].values[r * group_inputs],
             group_inputs);
  }
}

template <size_t Rows>
HWY_NOINLINE void multiply_tile(const Product& product, size_t first_row, size_t panel, auto ahead) {
  const MatrixView& matrix = product.matrix;
  const TileGroup* input =
      reinterpret_cast<const TileGroup*>(product.input) + first_row / tile_rows * matrix.groups;
  const int16_t* weights = matrix.panels + panel * matrix.groups * group_elements;
  float* output = product.output + first_row * product.output_stride + panel * panel_columns;

  HWY_ALIGN std::array<float, Rows * panel_columns> totals;
  HWY_UNROLL(16)
  for (size_t r = 0; r < Rows; ++r) hwy::Prefetch(output + r * product.output_stride);
  HWY_UNROLL(16)
  for (size_t i = 0; i < totals.size(); i += lanes) store(all(0), totals.data() + i);

  for (size_t group = 0; group < matrix.groups; ++group, ++input, weights += group_elements) {
    Tile<Rows> tile;
    tile.template add_terms<group_inputs, group_inputs>(input->values.data(), weights, ahead);
    tile.for_each([&](size_t r, size_t column, Floats sums) HWY_ATTR {
      float* total = totals.data() + r * panel_columns + column;
      store(hn::MulAdd(sums, all(input->scales[r]), load(total)), total);
    });
  }

  const size_t stride = product.output_stride;
  for (size_t i = 0; i < panel_columns; i += lanes) {
    const Floats scales = load(matrix.scales + panel * panel_columns + i);
    const Floats biases = load(matrix.biases + panel * panel_columns + i);
    HWY_UNROLL(16)
    for (size_t r = 0; r < Rows; ++r) {
      const Floats result = hn::MulAdd(load(totals.data() + r * panel_columns + i), scales, biases);
      float* into = output + r * stride + i;
      store(product.add_to_output ? hn::Add(load(into), result) : result, into);
    }
  }
}

void multiply(const Product& product) {
  // The first rows share the fetching of the next panel. This many take longer than memory does.
  const size_t fetching_rows = std::min<size_t>(product.rows, 24);
  const size_t pairs = product.matrix.groups * group_inputs / 2;
  // A lone tile reads each weight once, so a lead that stays within the first-level cache serves it best.
  const size_t lead_pairs = product.rows <= tile_rows ? 48 : pairs;
  const auto* weights = reinterpret_cast<const std::byte*>(product.matrix.panels);
  for (size_t panel = product.first_panel; panel < product.end_panel; ++panel) {
    const std::byte* ahead = weights + (panel * pairs + lead_pairs) * pair_bytes;
    for (size_t row = 0; row < product.rows; row += tile_rows) {
      const size_t rows = std::min(tile_rows, product.rows - row);
      const size_t step_bytes = row < fetching_rows ? divide_up(pair_bytes * rows, fetching_rows) : 0;
      with_tile_shape(rows, step_bytes > 0, [&]<size_t Rows, class Ahead>() HWY_ATTR {
        multiply_tile<Rows>(product, row, panel, Ahead(ahead, step_bytes));
      });
      ahead += step_bytes * pairs;
    }
  }
}

}  // namespace
}  // namespace reprise::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
