// Quantizing to 16 bits, and the one inner loop of all products.

HWY_BEFORE_NAMESPACE();
namespace reprise::cpu::HWY_NAMESPACE {
namespace {

constexpr hn::RebindToSigned<decltype(f32)> i32;
constexpr hn::Repartition<int16_t, decltype(f32)> i16;
using Integers = hn::Vec<decltype(i16)>;
using Sums = hn::Vec<decltype(i32)>;

constexpr size_t panel_vectors = panel_columns / lanes;
/// A tile multiplies a strip of panels, so that each input that it loads serves two vectors or more.
constexpr size_t strip_panels = panel_vectors == 1 ? 2 : 1;
constexpr size_t strip_vectors = strip_panels * panel_vectors;
constexpr size_t strip_columns = strip_panels * panel_columns;
/// As many rows as leave a tile's sums in registers.
constexpr size_t tile_rows = 12 / strip_vectors;

template <class Item>
using Strip = std::array<Item, strip_panels>;

/// `make(panel)` for each panel of a strip.
HWY_INLINE auto strip_of(const auto& make) {
  if constexpr (strip_panels == 1) {
    return std::array{make(0)};
  } else {
    return std::array{make(0), make(1)};
  }
}

constexpr float largest_integer = 32767;
/// Keeps a scale's inverse finite.
constexpr float min_scale = 1e-22F;

/// The scale that gives `values` a length of at most 46,300 in integers. Rounding 512 terms adds at most 12,
/// and 46,312 squared is under 2^31: so by Cauchy-Schwarz no dot product of two such vectors overflows.
HWY_INLINE float dot_scale(std::span<const float> values) {
  static_assert(group_inputs <= 512 && limits::model_head_size <= 512);
  const float for_length = std::sqrt(sum_of_squares(values)) * (1.0F / 46300);
  const float for_range = largest_magnitude(values) * (1 / largest_integer);
  return std::max({for_length, for_range, min_scale});
}

HWY_INLINE Sums round_product(Floats values, Floats factor) {
  return hn::NearestInt(hn::Mul(values, factor));
}

/// Writes `values / scale`, rounded, and then zeros up to `padded_size`, a multiple of 16.
HWY_INLINE void quantize(std::span<const float> values, float scale, int16_t* into, size_t padded_size) {
  const Floats inverse = all(1 / scale);
  size_t i = 0;
  for (; i + 2 * lanes <= values.size(); i += 2 * lanes) {
    const float* from = values.data() + i;
    hn::StoreU(hn::OrderedDemote2To(i16, round_product(load(from), inverse),
                                    round_product(load(from + lanes), inverse)),
               i16, into + i);
  }
  for (; i + lanes <= padded_size; i += lanes) {
    constexpr hn::Half<decltype(i16)> half;
    const Floats rest = i < values.size() ? load(&values[i], std::min(lanes, values.size() - i)) : all(0);
    hn::StoreU(hn::DemoteTo(half, round_product(rest, inverse)), half, into + i);
  }
}

/// What a product reads of a panel for two terms: a cache line.
constexpr size_t pair_bytes = 2 * panel_columns * sizeof(int16_t);

/// Fetches what a later product will read, by a step for each two terms of this one. Spread this finely, the
/// wait for memory hides behind the arithmetic; in bursts, the two add up.
class ReadAhead {
 public:
  ReadAhead(const void* start, size_t step_bytes)
      : next_(static_cast<const std::byte*>(start)), step_bytes_(step_bytes) {}

  HWY_INLINE void advance() {
    hwy::Prefetch(next_);
    next_ += step_bytes_;
    // Or the compiler would work out every address of an unrolled loop beforehand, and spill them.
    asm("" : "+r"(next_));
  }

 private:
  const std::byte* next_;
  size_t step_bytes_;
};

/// Saves a twentieth of the time where the data is in the cache already.
struct NoReadAhead {
  NoReadAhead(const void* /*start*/, size_t /*step_bytes*/) {}
  void advance() {}
};

HWY_INLINE Integers load_terms(const int16_t* terms) {
  return hn::Load(i16, terms);
}

HWY_INLINE Integers load_terms(const int8_t* terms) {
  return hn::PromoteTo(i16, hn::Load(hn::Rebind<int8_t, decltype(i16)>(), terms));
}

/// The dot products of `Rows` rows with a strip's columns. They are exact, so the order of the terms and the
/// shape of the tile have no bearing on them.
template <size_t Rows>
class Tile {
 public:
  HWY_INLINE Tile() {
    HWY_UNROLL(16)
    for (size_t i = 0; i < sums_.size(); ++i) sums_[i] = other_sums_[i] = hn::Zero(i32);
  }

  /// The rows are `RowStride` elements apart. The panels have 16-bit integers, or 8-bit ones.
  template <size_t Terms, size_t RowStride, class Element, class Ahead>
  HWY_INLINE void add_terms(const int16_t* rows, Strip<const Element*> panels, Strip<Ahead>& aheads) {
    HWY_UNROLL(32)
    for (size_t k = 0; k < Terms; k += 2) {
      std::array<Integers, strip_vectors> right{};
      HWY_UNROLL(4)
      for (size_t v = 0; v < strip_vectors; ++v) {
        if (v % panel_vectors == 0) aheads[v / panel_vectors].advance();
        right[v] = load_terms(panels[v / panel_vectors] + panel_index(k, v % panel_vectors * lanes));
      }
      HWY_UNROLL(16)
      for (size_t r = 0; r < Rows; ++r) {
        int32_t two_terms = 0;
        hwy::CopyBytes<sizeof two_terms>(rows + r * RowStride + k, &two_terms);
        accumulate(r * strip_vectors, hn::BitCast(i16, hn::Set(i32, two_terms)), right);
      }
    }
  }

  /// Calls `take(row, panel, column, sums)` for each vector of results.
  HWY_INLINE void for_each(const auto& take) const {
    HWY_UNROLL(16)
    for (size_t i = 0; i < sums_.size(); ++i) {
      const Sums sums = hn::RearrangeToOddPlusEven(sums_[i], other_sums_[i]);
      take(i / strip_vectors, i % strip_vectors / panel_vectors, i % panel_vectors * lanes,
           hn::ConvertTo(f32, sums));
    }
  }

 private:
  /// Adds two terms to the sums of one row, which start at `first`.
  HWY_INLINE void accumulate(size_t first, Integers left, const std::array<Integers, strip_vectors>& right) {
    // Where multiplying and adding are two instructions, the compiler regroups the sums and spills them.
#if HWY_TARGET == HWY_AVX2
    // With both products before both sums, Zen 3 keeps its multipliers busier.
    Sums products;
    asm("vpmaddwd %[low], %[left], %[products]\n\t"
        "vpmaddwd %[high], %[left], %[left]\n\t"
        "vpaddd %[products], %[low_sums], %[low_sums]\n\t"
        "vpaddd %[left], %[high_sums], %[high_sums]"
        : [low_sums] "+x"(sums_[first].raw), [high_sums] "+x"(sums_[first + 1].raw), [left] "+&x"(left.raw),
          [products] "=&x"(products.raw)
        : [low] "x"(right[0].raw), [high] "x"(right[1].raw));
#else
    HWY_UNROLL(4)
    for (size_t i = first; i < first + strip_vectors; ++i) {
      sums_[i] = hn::ReorderWidenMulAccumulate(i32, left, right[i - first], sums_[i], other_sums_[i]);
#if HWY_TARGET == HWY_SSE2
      asm("" : "+x"(sums_[i].raw));
#endif
    }
#endif
  }

  std::array<Sums, Rows * strip_vectors> sums_{};
  /// Only Arm uses these.
  std::array<Sums, Rows * strip_vectors> other_sums_{};
};

/// Calls `body.operator()<Rows, Ahead>()` with `rows`, from 1 to `tile_rows`, as a constant. Only whole tiles
/// are common enough to be compiled with `NoReadAhead` too.
template <size_t Rows = tile_rows>
HWY_INLINE void with_tile_shape(size_t rows, bool read_ahead, const auto& body) {
  if (rows == tile_rows && !read_ahead) {
    body.template operator()<tile_rows, NoReadAhead>();
  } else if (rows == Rows) {
    body.template operator()<Rows, ReadAhead>();
  } else if constexpr (Rows > 1) {
    with_tile_shape<Rows - 1>(rows, true, body);
  }
}

}  // namespace
}  // namespace reprise::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
