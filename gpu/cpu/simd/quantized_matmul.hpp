// Products with quantized weights. Each block of a panel is unpacked once, and then multiplied by all the
// rows. The packed input is in that order too: block by block, and in each block row by row.

HWY_BEFORE_NAMESPACE();
namespace reprise::cpu::HWY_NAMESPACE {
namespace {

template <class Operand>
void pack_blocks(std::span<const float> values, size_t padded_size, typename Operand::Input* input,
                 size_t rows) {
  for (size_t first = 0; first < padded_size; first += block_terms<Operand>, input += rows) {
    std::array<float, block_terms<Operand>> padded;
    const bool is_whole = first + padded.size() <= values.size();
    if (!is_whole) {
      padded.fill(0);
      std::ranges::copy(values.subspan(std::min(first, values.size())), padded.begin());
    }
    Operand::pack(is_whole ? values.data() + first : padded.data(), *input);
  }
}

/// A vector for each of `Rows` rows and each of a strip's vectors.
template <size_t Rows>
using TileWords = std::array<Words, Rows * strip_vectors>;

/// The block and the first column of a tile's vector.
template <class Codes>
HWY_INLINE const Block<Codes>& block_of(const Strip<Block<Codes>>& blocks, size_t vector) {
  return blocks[vector % strip_vectors / panel_vectors];
}

constexpr size_t column_of(size_t vector) {
  return vector % panel_vectors * lanes;
}

/// The dot products of one part of the blocks. `weights(block, part, index)` gives a vector of it.
template <size_t Rows, class Codes, class Operand = Codes::Operand>
HWY_INLINE TileWords<Rows> multiply_part(const Strip<Block<Codes>>& blocks,
                                         const typename Operand::Input* input, size_t part,
                                         const auto& weights) {
  TileWords<Rows> sums{};
  HWY_UNROLL(16)
  for (size_t i = 0; i < sums.size(); ++i) {
    sums[i] = hn::Zero(i32);
    if constexpr (Operand::middle != 0) sums[i] = broadcast(input[i / strip_vectors].starts.data() + part);
  }
  HWY_UNROLL(32)
  for (size_t word = 0; word < Operand::part_terms / Operand::word_terms; ++word) {
    TileWords<1> columns{};
    HWY_UNROLL(4)
    for (size_t v = 0; v < strip_vectors; ++v)
      columns[v] = weights(block_of(blocks, v), part, word * panel_vectors + v % panel_vectors);
    HWY_UNROLL(16)
    for (size_t i = 0; i < sums.size(); ++i) {
      const auto* terms = input[i / strip_vectors].values.data() + part * Operand::part_terms;
      sums[i] = in_order(
          Operand::add(sums[i], broadcast(terms + word * Operand::word_terms), columns[i % strip_vectors]));
    }
  }
  return sums;
}

/// The same for whole blocks, with each part times its sub-scales.
template <size_t Rows, class Codes, class Operand = Codes::Operand>
HWY_INLINE TileWords<Rows> multiply_parts(const Strip<Block<Codes>>& blocks,
                                          const typename Operand::Input* input, const auto& weights) {
  if constexpr (Operand::parts == 1) {
    return multiply_part<Rows>(blocks, input, 0, weights);
  } else {
    TileWords<Rows> totals{};
    HWY_UNROLL(16)
    for (size_t i = 0; i < totals.size(); ++i) totals[i] = hn::Zero(i32);
    HWY_UNROLL(1)
    for (size_t part = 0; part < Operand::parts; ++part) {
      const TileWords<Rows> sums = multiply_part<Rows>(blocks, input, part, weights);
      HWY_UNROLL(16)
      for (size_t i = 0; i < sums.size(); ++i) {
        const int32_t* multipliers =
            block_of(blocks, i).multipliers.data() + part * panel_columns + column_of(i);
        totals[i] = hn::Add(totals[i], Operand::times(sums[i], hn::Load(i32, multipliers)));
      }
    }
    return totals;
  }
}

/// Adds the blocks' products with `Rows` rows to their totals.
template <size_t Rows, class Codes, class Operand = Codes::Operand>
HWY_INLINE void multiply_blocks(const Strip<Block<Codes>>& blocks, const typename Operand::Input* input,
                                float* totals, const auto& weights) {
  // Or the compiler would load the blocks before a loop over tiles, and spill them.
  asm volatile("" : : "r"(&blocks) : "memory");
  const TileWords<Rows> sums = multiply_parts<Rows>(blocks, input, weights);
  std::array<Floats, sums.size()> results{};
  HWY_UNROLL(16)
  for (size_t i = 0; i < sums.size(); ++i) {
    const Floats products =
        hn::Mul(Operand::to_floats(sums[i]), load(block_of(blocks, i).scales.data() + column_of(i)));
    results[i] = hn::MulAdd(products, all(input[i / strip_vectors].scale), load(totals + i * lanes));
  }
  if constexpr (Codes::has_offsets) {
    HWY_UNROLL(4)
    for (size_t part = 0; part < Operand::parts; ++part) {
      HWY_UNROLL(16)
      for (size_t i = 0; i < sums.size(); ++i) {
        const Floats offsets = load(block_of(blocks, i).offsets.data() + part * panel_columns + column_of(i));
        results[i] = hn::MulAdd(offsets, all(input[i / strip_vectors].sums[part]), results[i]);
      }
    }
  }
  HWY_UNROLL(16)
  for (size_t i = 0; i < sums.size(); ++i) store(results[i], totals + i * lanes);
}

/// Whole tiles share one unpacking of the blocks, and the last few rows unpack them as they go.
template <class Codes, class Operand = Codes::Operand>
HWY_INLINE void multiply_rows(Strip<Block<Codes>>& blocks, const typename Operand::Input* input, size_t rows,
                              float* totals) {
  const auto multiply_unpacked = [&]<size_t Rows>() HWY_ATTR {
    for (; rows >= Rows; rows -= Rows, input += Rows, totals += Rows * strip_columns) {
      multiply_blocks<Rows>(blocks, input, totals,
                            [](const Block<Codes>& block, size_t part, size_t index)
                                HWY_ATTR { return block.unpacked_vector(part, index); });
    }
  };
  if (rows >= 4) {
    for (Block<Codes>& block : blocks) block.unpack();
  }
  // AVX2's registers hold eight vectors of sums. AVX-512's multipliers need twelve to stay busy.
  if constexpr (panel_vectors == 1) multiply_unpacked.template operator()<tile_rows>();
  multiply_unpacked.template operator()<4>();
  const auto packed = [](const Block<Codes>& block, size_t part, size_t index)
                          HWY_ATTR { return block.packed_vector(part, index); };
  if (rows == 1) multiply_blocks<1>(blocks, input, totals, packed);
  if (rows == 2) multiply_blocks<2>(blocks, input, totals, packed);
  if (rows == 3) multiply_blocks<3>(blocks, input, totals, packed);
}

template <class Codes>
HWY_NOINLINE HWY_FLATTEN void multiply_quantized(const Product& product, const Quantization& how) {
  using Operand = Codes::Operand;
  const auto* input = reinterpret_cast<const Operand::Input*>(product.input);
  Strip<Block<Codes>> blocks;
  const auto start = [&](size_t panel) HWY_ATTR { return BlockReader<Codes>(*product.matrix, how, panel); };
  const auto multiply_next = [&](const auto& reader_of, size_t index, float* totals) HWY_ATTR {
    for (size_t panel = 0; panel < strip_panels; ++panel) reader_of(panel).read(blocks[panel]);
    multiply_rows(blocks, input + index * product.rows, product.rows, totals);
  };
  multiply_panels(product, round_up(product.matrix->inputs, how.group_size) / block_terms<Operand>, start,
                  multiply_next);
}

template <class Codes>
void add_quantized_weights(const MatrixView& matrix, const Quantization& how, size_t output, float* sums) {
  using Operand = Codes::Operand;
  const size_t column = output % panel_columns;
  BlockReader<Codes> reader(matrix, how, output / panel_columns);
  Block<Codes> block;
  for (size_t input = 0; input < matrix.inputs; ++input) {
    const size_t term = input % block_terms<Operand>;
    if (term == 0) {
      reader.read(block);
      block.unpack();
    }
    const size_t in_part = term / Operand::part_terms * panel_columns + column;
    float scale = block.scales[column];
    if (Operand::parts > 1) scale *= static_cast<int16_t>(block.multipliers[in_part]);
    const int32_t word = block.words[term / Operand::word_terms * panel_columns + column];
    const float weight = scale * Operand::weight_of(word, term % Operand::word_terms);
    sums[input] += (Codes::has_offsets ? weight + block.offsets[in_part] : weight) * matrix.factor;
  }
}

// The kernels for matrices of any type.

size_t input_bytes(const MatrixView& matrix, size_t rows) {
  if (!matrix.quantization) return divide_up(rows, tile_rows) * groups_of(matrix) * sizeof(TileGroup);
  const size_t padded_size = round_up(matrix.inputs, matrix.quantization->group_size);
  return with_codes(*matrix.quantization, [&]<class Codes>() HWY_ATTR {
    return rows * padded_size / block_terms<typename Codes::Operand> * sizeof(typename Codes::Operand::Input);
  });
}

void pack_input(const MatrixView& matrix, const float* values, std::byte* input, size_t row, size_t rows) {
  if (!matrix.quantization) return pack_tile_row({values, matrix.inputs}, matrix.input_factors, input, row);
  const size_t padded_size = round_up(matrix.inputs, matrix.quantization->group_size);
  with_codes(*matrix.quantization, [&]<class Codes>() HWY_ATTR {
    using Operand = Codes::Operand;
    pack_blocks<Operand>({values, matrix.inputs}, padded_size, reinterpret_cast<Operand::Input*>(input) + row,
                         rows);
  });
}

void multiply(const Product& product) {
  const std::optional<Quantization>& how = product.matrix->quantization;
  if (!how) return multiply_tiles(product);
  with_codes(*how, [&]<class Codes>() HWY_ATTR { multiply_quantized<Codes>(product, *how); });
}

void add_weights(const MatrixView& matrix, size_t output, float* sums) {
  const std::optional<Quantization>& how = matrix.quantization;
  if (!how) return add_16_bit_weights(matrix, output, sums);
  with_codes(*how, [&]<class Codes>() HWY_ATTR { add_quantized_weights<Codes>(matrix, *how, output, sums); });
}

}  // namespace
}  // namespace reprise::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
