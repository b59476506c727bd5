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

/// Reads ahead of the product in even steps, so that memory and arithmetic overlap.
struct ReadAhead {
  const std::byte* next;
  size_t step_bytes;
};

template <size_t Rows>
HWY_NOINLINE void multiply_tile(const Product& product, size_t first_row, size_t panel, ReadAhead& ahead) {
  const MatrixView& matrix = product.matrix;
  const TileGroup* input =
      reinterpret_cast<const TileGroup*>(product.input) + first_row / tile_rows * matrix.groups;
  const int16_t* weights = matrix.panels + panel * matrix.groups * group_elements;

  HWY_ALIGN std::array<float, Rows * panel_columns> totals{};
  for (size_t group = 0; group < matrix.groups; ++group, ++input) {
    Tile<Rows> tile;
    for (size_t k = 0; k < group_inputs; k += panel_columns, weights += panel_columns * panel_columns) {
      prefetch(ahead.next, ahead.step_bytes);
      ahead.next += ahead.step_bytes;
      tile.template add_terms<group_inputs>(input->values.data() + k, weights);
    }
    tile.for_each([&](size_t r, size_t column, Floats sums) HWY_ATTR {
      float* total = totals.data() + r * panel_columns + column;
      store(hn::MulAdd(sums, all(input->scales[r]), load(total)), total);
    });
  }

  for (size_t r = 0; r < Rows; ++r) {
    float* output = product.output + (first_row + r) * product.output_stride;
    for (size_t i = 0; i < panel_columns; i += lanes) {
      const size_t column = panel * panel_columns + i;
      const Floats total = load(totals.data() + r * panel_columns + i);
      const Floats result = hn::MulAdd(total, load(matrix.scales + column), load(matrix.biases + column));
      store(product.add_to_output ? hn::Add(load(output + column), result) : result, output + column);
    }
  }
}

void multiply(const Product& product) {
  const size_t tiles = divide_up(product.rows, tile_rows);
  const size_t panel_elements = product.matrix.groups * group_elements;
  const size_t step_bytes = divide_up(panel_columns * panel_columns * sizeof(int16_t), tiles);
  for (size_t panel = product.first_panel; panel < product.end_panel; ++panel) {
    const int16_t* next =
        product.matrix.panels + panel * panel_elements + (tiles == 1 ? 1024 : panel_elements);
    ReadAhead ahead{reinterpret_cast<const std::byte*>(next), step_bytes};
    for (size_t row = 0; row < product.rows; row += tile_rows) {
      with_constant_rows(std::min(tile_rows, product.rows - row),
                         [&]<size_t Rows>() HWY_ATTR { multiply_tile<Rows>(product, row, panel, ahead); });
    }
  }
}

}  // namespace
}  // namespace reprise::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
