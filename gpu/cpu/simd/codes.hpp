// The kinds of codes. Each has an operand, and `vector(part, index)` unpacks a vector of that operand's
// words. `has_offsets` says whether a weight may be more than a scale times what the operand makes of its
// code.

HWY_BEFORE_NAMESPACE();
namespace reprise::cpu::HWY_NAMESPACE {
namespace {

constexpr size_t vector_bytes = lanes * sizeof(float);

/// The vector that starts `offset` bytes into values that are packed as `BitPlanes` describes. `offset` must
/// be a constant once this is inlined.
template <size_t Bits>
HWY_INLINE Bytes unpack_vector(const uint8_t* packed, size_t offset) {
  constexpr size_t run_lines = BitPlanes{Bits}.run_lines();
  const auto line = static_cast<int>(offset / line_bytes % run_lines);
  const uint8_t* run = packed + offset / (run_lines * line_bytes) * (run_lines * line_bytes * Bits / 8);
  // x86 shifts no less than 16 bits. The mask drops what comes from the neighbouring byte.
  const auto field = [&](size_t plane, int right_shift, uint8_t mask) HWY_ATTR {
    constexpr hn::RebindToUnsigned<decltype(i16)> u16;
    auto bits = hn::BitCast(u16, hn::LoadU(u8, run + plane * line_bytes + offset % line_bytes));
    if (right_shift > 0) bits = hn::ShiftRightSame(bits, right_shift);
    if (right_shift < 0) bits = hn::ShiftLeftSame(bits, -right_shift);
    return hn::And(hn::BitCast(u8, bits), hn::Set(u8, mask));
  };
  const Bytes nibbles = field(line / 2, line % 2 * 4, 15);
  constexpr int top_bits = Bits - 4;
  if constexpr (top_bits == 0) return nibbles;
  return hn::Or(nibbles, field(run_lines / 2, line * top_bits - 4, ((1 << top_bits) - 1) << 4));
}

HWY_INLINE auto look_up(const std::array<int8_t, 16>& values, Bytes codes) {
  return hn::TableLookupBytes(hn::LoadDup128(i8, values.data()), hn::BitCast(i8, codes));
}

HWY_INLINE Integers widen_bytes(const uint8_t* bytes) {
  constexpr hn::Rebind<int8_t, decltype(i16)> narrow;
  return hn::PromoteTo(i16, hn::LoadU(narrow, reinterpret_cast<const int8_t*>(bytes)));
}

/// Integers of 4, 5 or 6 bits.
template <size_t Bits, size_t PartTerms, size_t Parts>
struct NarrowCodes {
  /// Sums of 4-bit codes stay in range as they are.
  using Operand = Int8Operand<Bits == 4 ? 0 : 1 << (Bits - 1), PartTerms, Parts>;
  static constexpr size_t bits = Bits;
  static constexpr bool has_offsets = Bits < 6;

  static HWY_INLINE Words vector(const uint8_t* part, size_t index) {
    return hn::BitCast(i32, unpack_vector<Bits>(part, index * vector_bytes));
  }
};

struct E2m1Codes {
  using Operand = Int8Operand<16, 32, 1>;
  static constexpr size_t bits = 4;
  static constexpr bool has_offsets = false;

  static HWY_INLINE Words vector(const uint8_t* part, size_t index) {
    static constexpr auto raised = [] {
      auto values = e2m1_values;
      for (int8_t& value : values) value += Operand::middle;
      return values;
    }();
    return hn::BitCast(i32, look_up(raised, unpack_vector<bits>(part, index * vector_bytes)));
  }
};

struct Iq4Codes {
  using Operand = Int16Operand;
  static constexpr size_t bits = 4;
  static constexpr bool has_offsets = false;

  static HWY_INLINE Words vector(const uint8_t* part, size_t index) {
    const auto values = look_up(iq4_values, unpack_vector<bits>(part, index / 2 * vector_bytes));
    return hn::BitCast(i32,
                       index % 2 == 0 ? hn::PromoteLowerTo(i16, values) : hn::PromoteUpperTo(i16, values));
  }
};

struct SignedByteCodes {
  using Operand = Int16Operand;
  static constexpr size_t bits = 8;
  static constexpr bool has_offsets = false;

  static HWY_INLINE Words vector(const uint8_t* part, size_t index) {
    return hn::BitCast(i32, widen_bytes(part + index * 2 * lanes));
  }
};

struct E4m3Codes {
  using Operand = FloatOperand;
  static constexpr size_t bits = 8;
  static constexpr bool has_offsets = false;

  static HWY_INLINE Words vector(const uint8_t* part, size_t index) {
    // Without the second copy of its sign, a shifted code is an f16 of its value over 256.
    const Integers shifted = hn::ShiftLeft<7>(widen_bytes(part + index / 2 * 2 * lanes));
    const auto halves =
        hn::BitCast(hn::Rebind<hwy::float16_t, decltype(i16)>(), hn::AndNot(hn::Set(i16, 0x4000), shifted));
    const Floats values = index % 2 == 0 ? hn::PromoteLowerTo(f32, halves) : hn::PromoteUpperTo(f32, halves);
    return hn::BitCast(i32, hn::Mul(values, all(256)));
  }
};

/// Calls `body.operator()<Codes>()`.
HWY_INLINE auto with_codes(const Quantization& how, const auto& body) {
  if (how.codebook == Codebook::signed_bytes) return body.template operator()<SignedByteCodes>();
  if (how.codebook == Codebook::e4m3) return body.template operator()<E4m3Codes>();
  if (how.codebook == Codebook::e2m1) return body.template operator()<E2m1Codes>();
  if (how.codebook == Codebook::iq4) return body.template operator()<Iq4Codes>();
  // With sub-scales, a block is 128 inputs. Longer ones would save little, and round the input more coarsely.
  if (how.code_bits == 6) return body.template operator()<NarrowCodes<6, 16, 8>>();
  if (how.sub_scale_bits > 0 && how.code_bits == 5) return body.template operator()<NarrowCodes<5, 32, 4>>();
  if (how.sub_scale_bits > 0) return body.template operator()<NarrowCodes<4, 32, 4>>();
  if (how.code_bits == 5) return body.template operator()<NarrowCodes<5, 32, 1>>();
  return body.template operator()<NarrowCodes<4, 32, 1>>();
}

}  // namespace
}  // namespace reprise::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
