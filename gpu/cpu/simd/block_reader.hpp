// Reading a panel of quantized weights, block by block.

HWY_BEFORE_NAMESPACE();
namespace reprise::cpu::HWY_NAMESPACE {
namespace {

/// Fetches the weights that will be read a little later than these.
HWY_INLINE void read_ahead(const uint8_t* start, size_t bytes) {
  HWY_UNROLL(8)
  for (size_t i = 0; i < bytes; i += line_bytes) hwy::Prefetch(start + lead_bytes + i);
}

/// One block of a panel. A weight is `scale * sub_scale * (code - middle) + offset`.
template <class Codes>
struct alignas(line_bytes) Block {
  using Operand = Codes::Operand;
  static constexpr size_t part_bytes = BitPlanes{Codes::bits}.bytes(Operand::part_terms);

  /// The weights from where they are stored, for rows that would not repay `unpack`.
  HWY_INLINE Words packed_vector(size_t part, size_t index) const {
    if (index == 0) read_ahead(codes + part * part_bytes, part_bytes);
    return Codes::vector(codes + part * part_bytes, index);
  }

  HWY_INLINE void unpack() {
    for (size_t part = 0; part < Operand::parts; ++part) {
      const uint8_t* packed = codes + part * part_bytes;
      read_ahead(packed, part_bytes);
      int32_t* into = words.data() + part * part_vectors<Operand> * lanes;
      HWY_UNROLL(64)
      for (size_t index = 0; index < part_vectors<Operand>; ++index)
        hn::Store(Codes::vector(packed, index), i32, into + index * lanes);
    }
  }

  HWY_INLINE Words unpacked_vector(size_t part, size_t index) const {
    return hn::Load(i32, words.data() + (part * part_vectors<Operand> + index) * lanes);
  }

  std::array<int32_t, Operand::parts * part_vectors<Operand> * lanes> words;
  std::array<float, panel_columns> scales;
  /// Both part by part. The multipliers are the sub-scales, and are used only if there are several parts.
  std::array<int32_t, Operand::parts * panel_columns> multipliers;
  std::array<float, Operand::parts * panel_columns> offsets;
  const uint8_t* codes;
};

HWY_INLINE Floats load_scales(ScaleType type, const uint8_t* scales, size_t column) {
  if (type == ScaleType::f16) {
    constexpr hn::Rebind<hwy::float16_t, decltype(f32)> f16;
    return hn::PromoteTo(f32, hn::LoadU(f16, reinterpret_cast<const hwy::float16_t*>(scales) + column));
  }
  if (type == ScaleType::f32) return load(reinterpret_cast<const float*>(scales) + column);
  // An exponent of 0 gives 0 for 2^-128, which no product could tell apart.
  constexpr hn::Rebind<uint8_t, decltype(f32)> narrow;
  const Words exponents = hn::PromoteTo(i32, hn::LoadU(narrow, scales + column));
  return hn::Mul(hn::BitCast(f32, hn::ShiftLeft<23>(exponents)), all(0.5F));
}

/// Goes through the blocks of a matrix's panels in order.
template <class Codes>
class BlockReader {
 public:
  BlockReader(const MatrixView& matrix, const Quantization& how, size_t panel)
      : how_(how),
        layout_(how),
        group_blocks_(how.group_size / block_terms<Operand>),
        group_(reinterpret_cast<const uint8_t*>(matrix.panels) + panel * layout_.panel_bytes(matrix.inputs)) {
  }

  HWY_INLINE void read(Block<Codes>& block) {
    if (index_ == 0) start_group();
    block.codes = group_ + layout_.codes_offset + index_ * parts * Block<Codes>::part_bytes;
    HWY_UNROLL(4)
    for (size_t column = 0; column < panel_columns; column += lanes) find_scales(column, block);
    if (++index_ < group_blocks_) return;
    index_ = 0;
    group_ += layout_.group_bytes;
  }

 private:
  using Operand = Codes::Operand;
  static constexpr size_t parts = Operand::parts;

  HWY_INLINE void start_group() {
    read_ahead(group_, layout_.codes_offset);
    sub_scales_ = group_ + layout_.sub_scales_offset;
    if (parts == 1 || how_.sub_scale_bits == 8) return;
    const uint8_t* packed = std::exchange(sub_scales_, unpacked_sub_scales_.data());
    HWY_UNROLL(16)
    for (size_t offset = 0; offset < unpacked_sub_scales_.size(); offset += vector_bytes)
      hn::Store(unpack_vector<6>(packed, offset), u8, unpacked_sub_scales_.data() + offset);
  }

  HWY_INLINE Words sub_scales(size_t index, size_t column) const {
    constexpr hn::Rebind<int8_t, decltype(f32)> narrow;
    const auto* values = reinterpret_cast<const int8_t*>(sub_scales_) + index * panel_columns + column;
    return hn::PromoteTo(i32, hn::LoadU(narrow, values));
  }

  HWY_INLINE void find_scales(size_t column, Block<Codes>& block) const {
    Floats scales = load_scales(how_.scale_type, group_, column);
    if (parts == 1 && how_.sub_scale_bits > 0)
      scales = hn::Mul(scales, hn::ConvertTo(f32, sub_scales(index_, column)));
    store(scales, block.scales.data() + column);
    Floats minimums = all(0);
    if (Codes::has_offsets && how_.has_minimums)
      minimums = load_scales(ScaleType::f16, group_ + layout_.minimums_offset, column);
    // What a weight is whose code is the operand's middle, before any sub-scale.
    const Floats middles = hn::Mul(scales, all(middle_value_));

    if constexpr (parts == 1) {
      if (Codes::has_offsets) store(hn::Sub(middles, minimums), block.offsets.data() + column);
    } else {
      HWY_UNROLL(8)
      for (size_t part = 0; part < parts; ++part) {
        const Words sub_scale = sub_scales(index_ * parts + part, column);
        hn::Store(Operand::multiplier(sub_scale), i32,
                  block.multipliers.data() + part * panel_columns + column);
        if (!Codes::has_offsets) continue;
        const Words sub_minimum = sub_scales((group_blocks_ + index_) * parts + part, column);
        Floats offsets = hn::Mul(hn::Neg(minimums), hn::ConvertTo(f32, sub_minimum));
        if (Operand::middle != 0) offsets = hn::MulAdd(middles, hn::ConvertTo(f32, sub_scale), offsets);
        store(offsets, block.offsets.data() + part * panel_columns + column);
      }
    }
  }

  alignas(line_bytes) std::array<uint8_t, 16 * panel_columns> unpacked_sub_scales_;
  const Quantization how_;
  const QuantizedLayout layout_;
  const size_t group_blocks_;
  const float middle_value_ = static_cast<float>(Operand::middle) - static_cast<float>(how_.zero_point);
  const uint8_t* group_;
  const uint8_t* sub_scales_ = nullptr;
  /// Of the next block, in its group.
  size_t index_ = 0;
};

}  // namespace
}  // namespace reprise::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
