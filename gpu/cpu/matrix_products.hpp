#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "gpu/cpu/activations.hpp"
#include "gpu/cpu/packed_matrix.hpp"
#include "gpu/cpu/thread_pool.hpp"

namespace reprise::cpu {

/// Shares matrix products among threads. A grouped product gives each run of rows its own matrix, and an
/// ordinary product is the case of one group.
class MatrixProducts {
 public:
  struct Group {
    const PackedMatrix* matrix = nullptr;
    /// In the output.
    size_t first_row = 0;
    size_t rows = 0;
  };

  struct Options {
    /// For each row of the output, its row of the input. If empty, the two are the same.
    std::span<const uint32_t> input_rows;
    bool add_to_output = false;
  };

  MatrixProducts(const Kernels& kernels, ThreadPool& threads) : kernels_(kernels), threads_(threads) {}

  void run(std::span<const Group> groups, const Activations& input, Activations& output, Options options);

 private:
  /// Consecutive rows of a group, which are packed together for one part of its matrix.
  struct Run {
    const MatrixView* matrix;
    size_t first_row;
    size_t rows;
    size_t packed_offset;
  };

  /// A few rows of a run.
  struct Packing {
    const Run* run;
    size_t first_row;
  };

  size_t rows_per_run(const MatrixView& matrix, size_t rows) const;
  void divide_rows(std::span<const Group> groups);
  void pack(const Activations& input, std::span<const uint32_t> input_rows);
  void divide_weights(Activations& output, bool add_to_output);
  std::byte* packed(const Run& run) const { return packed_input_.as<std::byte>() + run.packed_offset; }

  const Kernels& kernels_;
  ThreadPool& threads_;
  /// Grows to what the largest product needs.
  size_t packed_bytes_ = line_bytes;
  Memory packed_input_{packed_bytes_};
  std::vector<Run> runs_;
  std::vector<Packing> packings_;
  std::vector<Product> products_;
};

}  // namespace reprise::cpu
