// How the files arrange the bits of each quantized type.

#include "gpu/model/loaders/quantized_blocks.hpp"

#include <array>
#include <cstring>

namespace reprise {
namespace {

template <size_t Size>
using Octets = std::array<uint8_t, Size>;

/// Where one block's parts go.
struct BlockParts {
  uint8_t* codes;
  uint32_t* scale;
  uint16_t* minimum;
  int8_t* sub_scales;
};

constexpr uint16_t half_sign = 0x8000;

/// In each `Run` bytes, the low nibbles are `Run` codes, and the high nibbles are the next.
template <size_t Run, size_t Size>
void split_nibbles(const Octets<Size>& nibbles, uint8_t* __restrict codes) {
  for (size_t first = 0; first < Size; first += Run) {
    for (size_t i = 0; i < Run; ++i) {
      codes[2 * first + i] = nibbles[first + i] & 15;
      codes[2 * first + Run + i] = nibbles[first + i] >> 4;
    }
  }
}

/// Adds the top `Bits` of the codes: the first 32 codes' are the lowest of each byte, and so on upwards.
template <size_t Bits>
void add_top_bits(const uint8_t* __restrict bits, uint8_t* __restrict codes) {
  for (size_t shift = 0; shift < 8; shift += Bits, codes += 32) {
    for (size_t i = 0; i < 32; ++i)
      codes[i] |= static_cast<uint8_t>((bits[i] >> shift & ((1 << Bits) - 1)) << 4);
  }
}

/// Adds the fifth bits of 32 codes, which are in order.
void add_fifth_bits(const Octets<4>& bits, uint8_t* codes) {
  for (size_t i = 0; i < bits.size(); ++i) {
    // A copy of the byte for each code, of which each keeps its own bit, and carries that to its fifth.
    const uint64_t own = bits[i] * 0x0101010101010101ULL & 0x8040201008040201ULL;
    uint64_t eight = 0;
    std::memcpy(&eight, codes + 8 * i, sizeof eight);
    eight |= (own + 0x7f7f7f7f7f7f7f7fULL) >> 3 & 0x1010101010101010ULL;
    std::memcpy(codes + 8 * i, &eight, sizeof eight);
  }
}

/// Also IQ4_NL.
struct Q40Block {
  uint16_t scale;
  Octets<16> nibbles;

  void split(BlockParts into) const {
    *into.scale = scale;
    split_nibbles<16>(nibbles, into.codes);
  }
};

struct Q41Block {
  uint16_t scale;
  uint16_t addend;
  Octets<16> nibbles;

  void split(BlockParts into) const {
    *into.scale = scale;
    split_nibbles<16>(nibbles, into.codes);
    *into.minimum = addend ^ half_sign;
  }
};

struct Q50Block {
  uint16_t scale;
  Octets<4> fifth_bits;
  Octets<16> nibbles;

  void split(BlockParts into) const {
    *into.scale = scale;
    split_nibbles<16>(nibbles, into.codes);
    add_fifth_bits(fifth_bits, into.codes);
  }
};

struct Q51Block {
  uint16_t scale;
  uint16_t addend;
  Octets<4> fifth_bits;
  Octets<16> nibbles;

  void split(BlockParts into) const {
    *into.scale = scale;
    *into.minimum = addend ^ half_sign;
    split_nibbles<16>(nibbles, into.codes);
    add_fifth_bits(fifth_bits, into.codes);
  }
};

struct Q80Block {
  uint16_t scale;
  Octets<32> signed_values;

  void split(BlockParts into) const {
    *into.scale = scale;
    std::memcpy(into.codes, signed_values.data(), signed_values.size());
  }
};

/// The scales of Q4_K and Q5_K.
struct KScales {
  uint16_t scale;
  uint16_t minimum;
  /// The first four sub-scales and sub-minimums are the low 6 bits of the first 8 bytes. The others have
  /// their low nibbles in the last 4 bytes, and their top bits in what the first 8 have left.
  Octets<12> bits;

  void split(BlockParts into) const {
    *into.scale = scale;
    *into.minimum = minimum;
    for (size_t i = 0; i < 4; ++i) {
      into.sub_scales[i] = static_cast<int8_t>(bits[i] & 63);
      into.sub_scales[i + 4] = static_cast<int8_t>((bits[i + 8] & 15) | bits[i] >> 6 << 4);
      into.sub_scales[i + 8] = static_cast<int8_t>(bits[i + 4] & 63);
      into.sub_scales[i + 12] = static_cast<int8_t>(bits[i + 8] >> 4 | bits[i + 4] >> 6 << 4);
    }
  }
};

struct Q4KBlock {
  KScales scales;
  Octets<128> nibbles;

  void split(BlockParts into) const {
    scales.split(into);
    split_nibbles<32>(nibbles, into.codes);
  }
};

struct Q5KBlock {
  KScales scales;
  Octets<32> top_bits;
  Octets<128> nibbles;

  void split(BlockParts into) const {
    scales.split(into);
    split_nibbles<32>(nibbles, into.codes);
    add_top_bits<1>(top_bits.data(), into.codes);
  }
};

struct Q6KBlock {
  Octets<128> nibbles;
  Octets<64> top_bits;
  std::array<int8_t, 16> sub_scales;
  uint16_t scale;

  void split(BlockParts into) const {
    *into.scale = scale;
    std::memcpy(into.sub_scales, sub_scales.data(), sub_scales.size());
    split_nibbles<64>(nibbles, into.codes);
    add_top_bits<2>(top_bits.data(), into.codes);
    add_top_bits<2>(top_bits.data() + 32, into.codes + 128);
  }
};

struct Iq4XsBlock {
  uint16_t scale;
  /// Of the sub-scales, which are stored plus 32.
  uint16_t top_bits;
  Octets<4> low_bits;
  Octets<128> nibbles;

  void split(BlockParts into) const {
    *into.scale = scale;
    for (size_t i = 0; i < 8; ++i) {
      const int stored = (low_bits[i / 2] >> 4 * (i % 2) & 15) | (top_bits >> 2 * i & 3) << 4;
      into.sub_scales[i] = static_cast<int8_t>(stored - 32);
    }
    split_nibbles<16>(nibbles, into.codes);
  }
};

struct GgufMxfp4Block {
  uint8_t exponent;
  Octets<16> nibbles;

  void split(BlockParts into) const {
    *into.scale = exponent;
    split_nibbles<16>(nibbles, into.codes);
  }
};

struct Mxfp4Block {
  Octets<16> nibbles;

  void split(BlockParts into) const { split_nibbles<1>(nibbles, into.codes); }
};

template <ElementType Type, class Block>
void split_each(std::span<const std::byte> stored, QuantizedRow& row) {
  static_assert(sizeof(Block) == block_size_of(Type).bytes);
  const size_t sub_scales = row.quantization.group_sub_scales();
  const size_t minimums = row.quantization.has_minimums ? 1 : 0;
  const BlockParts first{row.codes.data(), row.scales.data(), row.minimums.data(), row.sub_scales.data()};
  const auto* blocks = reinterpret_cast<const Block*>(stored.data());
  const size_t count = stored.size() / sizeof(Block);
  for (size_t index = 0; index < count; ++index) {
    blocks[index].split({first.codes + index * block_size_of(Type).elements, first.scale + index,
                         first.minimum + index * minimums, first.sub_scales + index * sub_scales});
  }
}

}  // namespace

void split_blocks(ElementType type, std::span<const std::byte> stored, QuantizedRow& row) {
  using enum ElementType;
  switch (type) {
    case q4_0:
    case iq4_nl:
      return split_each<q4_0, Q40Block>(stored, row);
    case q4_1:
      return split_each<q4_1, Q41Block>(stored, row);
    case q5_0:
      return split_each<q5_0, Q50Block>(stored, row);
    case q5_1:
      return split_each<q5_1, Q51Block>(stored, row);
    case q8_0:
      return split_each<q8_0, Q80Block>(stored, row);
    case q4_k:
      return split_each<q4_k, Q4KBlock>(stored, row);
    case q5_k:
      return split_each<q5_k, Q5KBlock>(stored, row);
    case q6_k:
      return split_each<q6_k, Q6KBlock>(stored, row);
    case iq4_xs:
      return split_each<iq4_xs, Iq4XsBlock>(stored, row);
    case gguf_mxfp4:
      return split_each<gguf_mxfp4, GgufMxfp4Block>(stored, row);
    case mxfp4:
      return split_each<mxfp4, Mxfp4Block>(stored, row);
    default:
      std::memcpy(row.codes.data(), stored.data(), stored.size());
  }
}

}  // namespace reprise
