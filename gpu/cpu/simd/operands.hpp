// The three ways to multiply quantized weights. In each, a 32-bit word of a row's input is broadcast and
// multiplied by a word of each column.
//
// A block is the inputs that share a float scale, in the weights and in the input. Its parts are the inputs
// that share an integer sub-scale. Where there are none, it is one part.

HWY_BEFORE_NAMESPACE();
namespace reprise::cpu::HWY_NAMESPACE {
namespace {

constexpr hn::Repartition<int8_t, decltype(f32)> i8;
constexpr hn::Repartition<uint8_t, decltype(f32)> u8;
using Bytes = hn::Vec<decltype(u8)>;
using Words = hn::Vec<decltype(i32)>;

HWY_INLINE Words broadcast(const void* word) {
  int32_t bits = 0;
  hwy::CopyBytes<sizeof bits>(static_cast<const uint8_t*>(word), &bits);
  return hn::Set(i32, bits);
}

/// Where multiplying and adding are two instructions, the compiler would regroup the sums and spill them.
HWY_INLINE Words in_order(Words sums) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_SSE2
  asm("" : "+x"(sums.raw));
#endif
  return sums;
}

HWY_INLINE float scale_for(std::span<const float> values, float largest) {
  return std::max(largest_magnitude(values) * (1 / largest), min_scale);
}

/// Unsigned codes, which stand for `code - Middle`, times 8-bit inputs.
///
/// AVX2 sums a part in 16 bits, two of a word's terms in each half. That may wrap, but the sums start at what
/// `Middle` takes away, so they end in range.
template <int Middle, size_t PartTerms, size_t Parts>
struct Int8Operand {
  static constexpr size_t word_terms = 4;
  static constexpr size_t part_terms = PartTerms;
  static constexpr size_t parts = Parts;
  static constexpr int middle = Middle;
  static_assert(PartTerms / 2 * std::max(Middle, 15) * 127 <= 32767);

  struct Input {
    std::array<int8_t, Parts * PartTerms> values;
    float scale;
    /// Of the rounded values, times the scale.
    std::array<float, Parts> sums;
    [[no_unique_address]] std::array<int32_t, Middle != 0 ? Parts : 0> starts;
  };

  static HWY_INLINE void pack(const float* values, Input& input) {
    input.scale = scale_for({values, Parts * PartTerms}, 127);
    const Floats inverse = all(1 / input.scale);
    for (size_t part = 0; part < Parts; ++part) {
      Words total = hn::Zero(i32);
      HWY_UNROLL(8)
      for (size_t i = 0; i < PartTerms; i += lanes) {
        constexpr hn::Rebind<int8_t, decltype(i32)> narrow;
        const Words integers = hn::NearestInt(hn::Mul(load(values + part * PartTerms + i), inverse));
        hn::StoreU(hn::DemoteTo(narrow, integers), narrow, input.values.data() + part * PartTerms + i);
        total = hn::Add(total, integers);
      }
      input.sums[part] = static_cast<float>(hn::ReduceSum(i32, total)) * input.scale;
      if constexpr (Middle != 0) input.starts[part] = start_for(input.values.data() + part * PartTerms);
    }
  }

  static HWY_INLINE Words add(Words sums, Words inputs, Words weights) {
#if HWY_TARGET == HWY_AVX2
    const auto pairs = hn::SatWidenMulPairwiseAdd(i16, hn::BitCast(u8, weights), hn::BitCast(i8, inputs));
    return hn::BitCast(i32, hn::Add(hn::BitCast(i16, sums), pairs));
#elif HWY_ARCH_X86
    return hn::SumOfMulQuadAccumulate(i32, hn::BitCast(u8, weights), hn::BitCast(i8, inputs), sums);
#else
    return hn::SumOfMulQuadAccumulate(i32, hn::BitCast(i8, weights), hn::BitCast(i8, inputs), sums);
#endif
  }

  /// A sub-scale in the form that `times` takes.
  static HWY_INLINE Words multiplier(Words sub_scales) {
#if HWY_TARGET == HWY_AVX2
    return hn::BitCast(i32, hn::DupEven(hn::BitCast(i16, sub_scales)));
#else
    return sub_scales;
#endif
  }

  static HWY_INLINE Words times(Words sums, Words multipliers) {
#if HWY_TARGET == HWY_AVX2
    return hn::WidenMulPairwiseAdd(i32, hn::BitCast(i16, sums), hn::BitCast(i16, multipliers));
#else
    return hn::Mul(sums, multipliers);
#endif
  }

  /// From a block's sums, which have been through `times` if it has several parts.
  static HWY_INLINE Floats to_floats(Words sums) {
    return hn::ConvertTo(f32, Parts > 1 ? sums : times(sums, multiplier(hn::Set(i32, 1))));
  }

  static float weight_of(int32_t word, size_t term) {
    return static_cast<float>((word >> 8 * term & 0xff) - Middle);
  }

 private:
  static HWY_INLINE int32_t start_for(const int8_t* values) {
    Words sums = hn::Zero(i32);
    HWY_UNROLL(8)
    for (size_t term = 0; term < PartTerms; term += word_terms) {
      const Words negated = hn::BitCast(i32, hn::Neg(hn::BitCast(i8, broadcast(values + term))));
      sums = add(sums, negated, hn::BitCast(i32, hn::Set(u8, Middle)));
    }
    return hn::GetLane(sums);
  }
};

/// Weights of up to 8 bits times 16-bit inputs.
struct Int16Operand {
  static constexpr size_t word_terms = 2;
  static constexpr size_t part_terms = 32;
  static constexpr size_t parts = 1;
  static constexpr int middle = 0;

  struct Input {
    std::array<int16_t, part_terms> values;
    float scale;
  };

  static HWY_INLINE void pack(const float* values, Input& input) {
    input.scale = scale_for({values, part_terms}, largest_integer);
    quantize({values, part_terms}, input.scale, input.values.data(), part_terms);
  }

  static HWY_INLINE Words add(Words sums, Words inputs, Words weights) {
#if HWY_TARGET == HWY_AVX3_DL
    Words unused = sums;
    return hn::ReorderWidenMulAccumulate(i32, hn::BitCast(i16, inputs), hn::BitCast(i16, weights), sums,
                                         unused);
#else
    return hn::Add(sums, hn::WidenMulPairwiseAdd(i32, hn::BitCast(i16, inputs), hn::BitCast(i16, weights)));
#endif
  }

  static HWY_INLINE Floats to_floats(Words sums) { return hn::ConvertTo(f32, sums); }
  static float weight_of(int32_t word, size_t term) { return static_cast<int16_t>(word >> 16 * term); }
};

/// Floats times floats, for FP8, whose range no 16-bit integer covers.
struct FloatOperand {
  static constexpr size_t word_terms = 1;
  static constexpr size_t part_terms = 32;
  static constexpr size_t parts = 1;
  static constexpr int middle = 0;

  struct Input {
    std::array<float, part_terms> values;
    static constexpr float scale = 1;
  };

  static HWY_INLINE void pack(const float* values, Input& input) {
    std::copy_n(values, part_terms, input.values.begin());
  }

  static HWY_INLINE Words add(Words sums, Words inputs, Words weights) {
    return hn::BitCast(i32, hn::MulAdd(to_floats(inputs), to_floats(weights), to_floats(sums)));
  }

  static HWY_INLINE Floats to_floats(Words sums) { return hn::BitCast(f32, sums); }
  static float weight_of(int32_t word, size_t /*term*/) { return std::bit_cast<float>(word); }
};

template <class Operand>
constexpr size_t block_terms = Operand::parts * Operand::part_terms;

/// The vectors that hold one part of a panel's weights, word by word.
template <class Operand>
constexpr size_t part_vectors = Operand::part_terms / Operand::word_terms * panel_vectors;

}  // namespace
}  // namespace reprise::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
