// The order in which a product goes through its panels, whatever the type of their weights.

HWY_BEFORE_NAMESPACE();
namespace reprise::cpu::HWY_NAMESPACE {
namespace {

static_assert(task_panels % strip_panels == 0);

/// A core reads memory faster from several places at once than from one. Zen 3, which has AVX2, is fastest
/// with four. Zen 5 loses half its bandwidth with three or four that are evenly spaced.
constexpr size_t max_streams = HWY_TARGET == HWY_AVX2 ? 4 : 2;
/// How far ahead each stream is fetched.
constexpr size_t lead_bytes = HWY_TARGET == HWY_AVX2 ? 1024 : 3072;

/// Turns the rows' totals for a panel into outputs. Its padding is not written, as another part's outputs may
/// follow.
HWY_INLINE void write_panel(const Product& product, size_t panel, const float* totals) {
  const MatrixView& matrix = *product.matrix;
  const size_t first = panel * panel_columns;
  const size_t stride = product.output_stride;
  const bool add_to_output = product.add_to_output;
  float* output = product.output + first;
  const size_t rows = product.rows;
  for_vectors(std::min(panel_columns, matrix.outputs - first), [&](size_t i, size_t count) HWY_ATTR {
    const Floats scales = matrix.scales != nullptr ? load(matrix.scales + first + i) : all(matrix.factor);
    const Floats biases = matrix.biases != nullptr ? load(matrix.biases + first + i, count) : all(0);
    for (size_t r = 0; r < rows; ++r) {
      const Floats result = hn::MulAdd(load(totals + r * strip_columns + i), scales, biases);
      float* into = output + r * stride + i;
      store(add_to_output ? hn::Add(load(into, count), result) : result, into, count);
    }
  });
}

/// Runs a product in `steps` for each panel. The panels are divided into streams, one for each panel of a
/// strip. A product with few rows waits for memory, so it has more streams, whose strips take turns.
///
/// `start(panel)` gives a stream's position. `multiply(position_of, step, totals)` adds one step's products
/// of a strip to each row's totals, and moves its positions on.
HWY_INLINE void multiply_panels(const Product& product, size_t steps, const auto& start,
                                const auto& multiply) {
  constexpr size_t most_waiting_rows = std::min<size_t>(4, tile_rows);
  static_assert(most_waiting_rows * max_streams <= max_product_rows);
  const size_t panels = product.end_panel - product.first_panel;
  const size_t stream_panels =
      divide_up(panels, product.rows <= most_waiting_rows ? max_streams : strip_panels);
  std::array<std::optional<decltype(start(0))>, max_streams> positions;
  for (size_t stream = 0; stream * stream_panels < panels; ++stream)
    positions[stream].emplace(start(product.first_panel + stream * stream_panels));

  alignas(line_bytes) std::array<float, max_product_rows * strip_columns> totals;
  const auto totals_of = [&](size_t stream) HWY_ATTR {
    return &totals[stream / strip_panels * product.rows * strip_columns +
                   stream % strip_panels * panel_columns];
  };
  for (size_t nth = 0; nth < stream_panels; ++nth) {
    const size_t streams = divide_up(panels - nth, stream_panels);
    // A strip that lacks a panel repeats one, and drops its result.
    if (streams % strip_panels != 0) positions[streams].emplace(start(product.first_panel));
    std::fill_n(totals.begin(), round_up(streams, strip_panels) * product.rows * panel_columns, 0.0F);
    for (size_t step = 0; step < steps; ++step) {
      for (size_t first = 0; first < streams; first += strip_panels)
        multiply([&](size_t panel) HWY_ATTR -> auto& { return *positions[first + panel]; }, step,
                 totals_of(first));
    }
    for (size_t stream = 0; stream < streams; ++stream)
      write_panel(product, product.first_panel + stream * stream_panels + nth, totals_of(stream));
  }
}

}  // namespace
}  // namespace reprise::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
