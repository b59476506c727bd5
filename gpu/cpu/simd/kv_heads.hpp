// How a head's queries, keys and values become integers, and its output floats again.

HWY_BEFORE_NAMESPACE();
namespace reprise::cpu::HWY_NAMESPACE {
namespace {

/// The largest integer in a 16-bit value, and in an 8-bit one.
constexpr float largest_value = 8191;
constexpr float largest_byte = 127;

/// The parts of one head in one page. `Element` is `int16_t` or `int8_t`.
template <class Element>
struct HeadBlock {
  Element* values(size_t padded_size) const { return keys + padded_size * panel_columns; }
  float* key_scales(size_t padded_size) const { return reinterpret_cast<float*>(values(2 * padded_size)); }
  float* value_scales(size_t padded_size) const { return key_scales(padded_size) + panel_columns; }

  Element* keys;
};

template <class Element>
HWY_INLINE HeadBlock<Element> head_block(const HeadKv& kv, size_t block) {
  return {reinterpret_cast<Element*>(kv.start(block))};
}

/// The stages of a Hadamard transform that stay within a vector: each lane is added to the one `Distance`
/// from it, or subtracted from that one.
template <int32_t Distance = 1>
HWY_INLINE Floats mix_lanes(Floats values) {
  if constexpr (Distance == lanes) {
    return values;
  } else {
    const Sums lane = hn::Iota(i32, 0);
    const Sums bit = hn::Set(i32, Distance);
    const Floats signs = hn::IfThenElse(hn::RebindMask(f32, hn::TestBit(lane, bit)), all(-1), all(1));
    // The first two are cheaper forms of the last.
    const Floats partners = Distance == 1 ? hn::Reverse2(f32, values)
                            : Distance == 2
                                ? hn::Shuffle1032(values)
                                : hn::TableLookupLanes(values, hn::IndicesFromVec(f32, hn::Xor(lane, bit)));
    return mix_lanes<2 * Distance>(hn::MulAdd(values, signs, partners));
  }
}

/// The Walsh-Hadamard transform of each run of the largest power of two that divides the size, which is a
/// multiple of 16. It keeps dot products, and is its own inverse. `input` may be `head`.
///
/// Heads have outlier channels, beside which the rest would get few of 8 bits. This spreads each channel
/// evenly over all. Queries are transformed to match the keys, and outputs to undo it in the values.
void hadamard_transform(const float* input, std::span<float> head) {
  float* values = head.data();
  const size_t run = size_t{1} << std::countr_zero(head.size());
  const Floats factor = all(1 / std::sqrt(static_cast<float>(run)));
  for (size_t i = 0; i < head.size(); i += lanes)
    store(mix_lanes(hn::Mul(load(input + i), factor)), values + i);
  for (size_t distance = lanes; distance < run; distance *= 2) {
    for (size_t first = 0; first < head.size(); first += 2 * distance) {
      for (size_t i = first; i < first + distance; i += lanes) {
        const Floats low = load(values + i);
        const Floats high = load(values + i + distance);
        store(hn::Add(low, high), values + i);
        store(hn::Sub(low, high), values + i + distance);
      }
    }
  }
}

using HeadFloats = std::array<float, limits::model_head_size>;

/// A head in the basis in which the KV is stored. The result may be in `scratch`.
HWY_INLINE std::span<const float> in_stored_basis(const float* head, const HeadLayout& layout,
                                                  HeadFloats& scratch) {
  if (layout.kv_bits == 16) return {head, layout.size};
  const std::span padded(scratch.data(), layout.padded_size);
  if (layout.size != layout.padded_size) {
    std::fill(std::copy_n(head, layout.size, padded.begin()), padded.end(), 0.0F);
    head = padded.data();
  }
  hadamard_transform(head, padded);
  return padded;
}

/// The sum of some consecutive heads, in the stored basis.
std::span<const float> sum_heads(std::span<const float> heads, const HeadLayout& layout, HeadFloats& sum) {
  const std::span padded(sum.data(), layout.padded_size);
  std::ranges::fill(padded, 0.0F);
  for (size_t first = 0; first < heads.size(); first += layout.size)
    add(heads.subspan(first, layout.size), 1, sum.data());
  hadamard_transform(sum.data(), padded);
  return padded;
}

/// The scale for an 8-bit key. Of several that differ slightly, and so round differently, it is the one that
/// least disturbs the scores. A head's queries have much in common from token to token, so the token's own
/// `query` stands for the later ones, beside a random one of the same length. That halves the squared error.
float byte_key_scale(std::span<const float> key, std::span<const float> query) {
  constexpr auto largest_choices =
      std::to_array({127.49F, 127.24F, 126.99F, 126.74F, 126.49F, 126.24F, 125.99F, 125.74F});
  const float magnitude = largest_magnitude(key);
  const float query_variance = sum_of_squares(query) / static_cast<float>(query.size());
  const auto scale_for = [&](float largest) { return std::max(magnitude / largest, min_scale); };
  const auto score_error = [&](float largest) HWY_ATTR {
    const Floats inverse = all(1 / scale_for(largest));
    Floats along_query = all(0);
    Floats squares = all(0);
    for (size_t i = 0; i < key.size(); i += lanes) {
      const Floats exact = hn::Mul(load(key.data() + i), inverse);
      const Floats error = hn::Sub(hn::ConvertTo(f32, hn::NearestInt(exact)), exact);
      along_query = hn::MulAdd(error, load(query.data() + i), along_query);
      squares = hn::MulAdd(error, error, squares);
    }
    const float own_error = hn::ReduceSum(f32, along_query);
    return own_error * own_error + hn::ReduceSum(f32, squares) * query_variance;
  };
  std::array<float, largest_choices.size()> errors;
  for (size_t i = 0; i < errors.size(); ++i) errors[i] = score_error(largest_choices[i]);
  return scale_for(largest_choices[std::ranges::min_element(errors) - errors.begin()]);
}

template <class Element>
void store_kv_as(const TokenHead& token, const HeadKv& kv, uint32_t position) {
  constexpr bool is_byte = sizeof(Element) == 1;
  const HeadBlock block = head_block<Element>(kv, position / panel_columns);
  const size_t slot = position % panel_columns;
  const size_t padded_size = kv.layout.padded_size;
  HeadFloats scratch;
  HeadFloats query;
  std::array<int16_t, limits::model_head_size> integers;

  const auto key_floats = in_stored_basis(token.key, kv.layout, scratch);
  const float key_scale = is_byte ? byte_key_scale(key_floats, sum_heads(token.queries, kv.layout, query))
                                  : dot_scale(key_floats);
  block.key_scales(padded_size)[slot] = key_scale;
  quantize(key_floats, key_scale, integers.data(), padded_size);
  for (size_t i = 0; i < padded_size; i += panel_columns) {
    const int16_t* from = &integers[i];
    Element* square = block.keys + i * panel_columns + panel_index(0, slot);
    HWY_UNROLL(16)
    for (size_t j = 0; j < panel_columns; ++j) square[panel_index(j, 0)] = static_cast<Element>(from[j]);
  }

  const auto value_floats = in_stored_basis(token.value, kv.layout, scratch);
  const float value_scale =
      std::max(largest_magnitude(value_floats) / (is_byte ? largest_byte : largest_value), min_scale);
  block.value_scales(padded_size)[slot] = value_scale;
  quantize(value_floats, value_scale, integers.data(), padded_size);
  for (size_t i = 0; i < padded_size; i += panel_columns) {
    const int16_t* from = &integers[i];
    Element* square = block.values(padded_size) + i * panel_columns + panel_index(slot, 0);
    HWY_UNROLL(16)
    for (size_t j = 0; j < panel_columns; ++j) square[panel_index(0, j)] = static_cast<Element>(from[j]);
  }
}

void store_kv(const TokenHead& token, const HeadKv& kv, uint32_t position) {
  (kv.layout.kv_bits == 8 ? store_kv_as<int8_t> : store_kv_as<int16_t>)(token, kv, position);
}

void pack_query(const float* head, const HeadLayout& layout, float score_divisor, Query& query) {
  HeadFloats scratch;
  const auto floats = in_stored_basis(head, layout, scratch);
  const float scale = dot_scale(floats);
  quantize(floats, scale, query.values.data(), layout.padded_size);
  query.scale = scale * log2_e / score_divisor;
}

void finish_attention(PartialAttention& total, const HeadLayout& layout, float* head) {
  if (layout.kv_bits == 8) hadamard_transform(total.values.data(), {total.values.data(), layout.padded_size});
  const Floats inverse = all(1 / total.weight);
  for_vectors(layout.size, [&](size_t i, size_t count) HWY_ATTR {
    store(hn::Mul(load(total.values.data() + i, count), inverse), head + i, count);
  });
}

}  // namespace
}  // namespace reprise::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
