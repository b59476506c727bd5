// The order in which a product goes through its panels, whatever the type of their weights.

HWY_BEFORE_NAMESPACE();
namespace reprise::cpu::HWY_NAMESPACE {
namespace {

/// A core reads memory a third faster from several places at once than from one.
constexpr size_t max_streams = 4;
/// How far ahead each stream is fetched.
constexpr size_t lead_bytes = 1024;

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
      const Floats result = hn::MulAdd(load(totals + r * panel_columns + i), scales, biases);
      float* into = output + r * stride + i;
      store(add_to_output ? hn::Add(load(into, count), result) : result, into, count);
    }
  });
}

/// Runs a product in `steps` for each panel. A product with few rows waits for memory, so its panels are
/// divided into streams, which take turns.
///
/// `start(panel)` gives a stream's position, and `multiply(position, step, totals)` adds one step's products
/// to each row's totals and moves on.
HWY_INLINE void multiply_panels(const Product& product, size_t steps, const auto& start,
                                const auto& multiply) {
  constexpr size_t most_waiting_rows = std::min<size_t>(4, tile_rows);
  static_assert(most_waiting_rows * max_streams <= max_product_rows);
  const size_t panels = product.end_panel - product.first_panel;
  const size_t stream_panels = divide_up(panels, product.rows <= most_waiting_rows ? max_streams : 1);
  const size_t stream_totals = product.rows * panel_columns;
  std::array<std::optional<decltype(start(0))>, max_streams> positions;
  for (size_t stream = 0; stream * stream_panels < panels; ++stream)
    positions[stream].emplace(start(product.first_panel + stream * stream_panels));

  alignas(line_bytes) std::array<float, max_product_rows * panel_columns> totals;
  for (size_t nth = 0; nth < stream_panels; ++nth) {
    const size_t streams = divide_up(panels - nth, stream_panels);
    std::fill_n(totals.begin(), streams * stream_totals, 0.0F);
    for (size_t step = 0; step < steps; ++step) {
      for (size_t stream = 0; stream < streams; ++stream)
        multiply(*positions[stream], step, totals.data() + stream * stream_totals);
    }
    for (size_t stream = 0; stream < streams; ++stream)
      write_panel(product, product.first_panel + stream * stream_panels + nth,
                  totals.data() + stream * stream_totals);
  }
}

}  // namespace
}  // namespace reprise::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
