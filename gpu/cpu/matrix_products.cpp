#include "gpu/cpu/matrix_products.hpp"

#include <algorithm>

#include "gpu/cpu/row_tasks.hpp"

namespace reprise::cpu {
namespace {

/// A task's share of the packed input. With a panel, it fits the smallest second-level caches of servers.
constexpr size_t input_run_bytes = size_t{320} << 10;
/// Each run of rows reads all the weights again, which costs more than long rows that spill from that cache.
constexpr size_t min_run_rows = 128;
/// From this many rows for each thread, it is cheaper to divide the rows among threads than the weights.
constexpr size_t min_rows_per_thread = 96;

/// With few rows a task waits for memory, and is best long. With many, short ones let the threads end
/// together.
size_t tasks_per_thread(size_t rows) {
  return std::clamp<size_t>(rows / 2, 2, 16);
}

size_t weight_bytes(const MatrixView& matrix) {
  return matrix.panel_count() * matrix.panel_bytes();
}

}  // namespace

void MatrixProducts::run(std::span<const Group> groups, const Activations& input, Activations& output,
                         Options options) {
  divide_rows(groups);
  pack(input, options.input_rows);
  divide_weights(output, options.add_to_output);
  threads_.run(products_.size(), [&](size_t task) { kernels_.multiply(products_[task]); });
}

size_t MatrixProducts::rows_per_run(const MatrixView& matrix, size_t rows) const {
  size_t runs = divide_up(rows, max_product_rows);
  // Each run would unpack quantized weights again.
  if (!matrix.quantization) {
    const size_t runs_for_cache = std::min(divide_up(kernels_.input_bytes(matrix, rows), input_run_bytes),
                                           divide_up(rows, min_run_rows));
    runs = std::max({runs, runs_for_cache, std::min<size_t>(threads_.threads(), rows / min_rows_per_thread)});
  }
  static_assert(max_product_rows % task_rows == 0);
  return round_up(divide_up(rows, runs), task_rows);
}

void MatrixProducts::divide_rows(std::span<const Group> groups) {
  runs_.clear();
  size_t offset = 0;
  for (const auto& [matrix, first_row, rows] : groups) {
    for (const MatrixView& part : matrix->parts()) {
      const size_t step = rows_per_run(part, rows);
      for (size_t row = 0; row < rows; row += step) {
        runs_.push_back({&part, first_row + row, std::min(step, rows - row), offset});
        offset += round_up(kernels_.input_bytes(part, runs_.back().rows), line_bytes);
      }
    }
  }
  if (offset > packed_bytes_) {
    packed_bytes_ = 2 * offset;
    packed_input_ = Memory(packed_bytes_);
  }
}

void MatrixProducts::pack(const Activations& input, std::span<const uint32_t> input_rows) {
  packings_.clear();
  for (const Run& run : runs_) {
    for (size_t row = 0; row < run.rows; row += task_rows) packings_.push_back({&run, row});
  }
  threads_.run(packings_.size(), [&](size_t task) {
    const auto& [run, first] = packings_[task];
    for (size_t row = first; row < std::min(run->rows, first + task_rows); ++row) {
      const size_t source = input_rows.empty() ? run->first_row + row : input_rows[run->first_row + row];
      kernels_.pack_input(*run->matrix, input.row(source).data(), packed(*run), row, run->rows);
    }
  });
}

void MatrixProducts::divide_weights(Activations& output, bool add_to_output) {
  size_t all_bytes = 0;
  for (const Run& run : runs_) all_bytes += weight_bytes(*run.matrix);
  products_.clear();
  for (const Run& run : runs_) {
    const size_t panels = run.matrix->panel_count();
    const size_t units = divide_up(panels, task_panels);
    const size_t stripes =
        std::min(units, divide_up(tasks_per_thread(run.rows) * weight_bytes(*run.matrix), all_bytes) *
                            threads_.threads());
    for (size_t stripe = 0; stripe < stripes; ++stripe) {
      products_.push_back({
          .input = packed(run),
          .rows = run.rows,
          .matrix = run.matrix,
          .first_panel = units * stripe / stripes * task_panels,
          .end_panel = std::min(panels, units * (stripe + 1) / stripes * task_panels),
          .output = output.row(run.first_row).data() + run.matrix->first_output,
          .output_stride = output.stride(),
          .add_to_output = add_to_output,
      });
    }
  }
}

}  // namespace reprise::cpu
