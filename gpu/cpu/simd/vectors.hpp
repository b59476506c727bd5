// Float vectors: the loops and the functions that the kernels share.

HWY_BEFORE_NAMESPACE();
namespace reprise::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

const char* target_name() {
  if (HWY_TARGET == HWY_AVX3_DL) return "AVX-512";
  if (HWY_TARGET == HWY_NEON_BF16) return "NEON-dot";
  if (HWY_TARGET == HWY_NEON_WITHOUT_AES) return "NEON";
  return hwy::TargetName(HWY_TARGET);
}

constexpr hn::ScalableTag<float> f32;
// Declare an array of vectors with `{}`. On Arm, GCC cannot inline their constructor into `std::array`'s.
using Floats = hn::Vec<decltype(f32)>;
constexpr size_t lanes = hn::MaxLanes(f32);

constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr float log2_e = std::numbers::log2e_v<float>;

HWY_INLINE Floats all(float value) {
  return hn::Set(f32, value);
}

/// Lanes past `count` are zero.
HWY_INLINE Floats load(const float* from, size_t count = lanes) {
  return count == lanes ? hn::LoadU(f32, from) : hn::LoadN(f32, from, count);
}

HWY_INLINE void store(Floats values, float* into, size_t count = lanes) {
  if (count == lanes) {
    hn::StoreU(values, f32, into);
  } else {
    hn::StoreN(values, f32, into, count);
  }
}

/// Calls `body(first, count)` for each vector of `size` floats. Only the last can be short. Unless it is
/// flattened, GCC leaves the body a function, and passes its sums through memory.
HWY_INLINE HWY_FLATTEN void for_vectors(size_t size, const auto& body) {
  size_t i = 0;
  for (; i + lanes <= size; i += lanes) body(i, lanes);
  if (i < size) body(i, size - i);
}

HWY_INLINE float dot(std::span<const float> values, const float* others) {
  Floats sum = all(0);
  for_vectors(values.size(), [&](size_t i, size_t count) HWY_ATTR {
    sum = hn::MulAdd(load(values.data() + i, count), load(others + i, count), sum);
  });
  return hn::ReduceSum(f32, sum);
}

HWY_INLINE float sum_of_squares(std::span<const float> values) {
  return dot(values, values.data());
}

HWY_INLINE float largest_magnitude(std::span<const float> values) {
  Floats largest = all(0);
  for_vectors(values.size(), [&](size_t i, size_t count) HWY_ATTR {
    largest = hn::Max(largest, hn::Abs(load(values.data() + i, count)));
  });
  return hn::ReduceMax(f32, largest);
}

/// 2 to the power of `exponent`, which is at most 0, within 4e-6 of the result. It is exactly 1 at 0, and
/// exactly 0 below -60: masked scores vanish, and no subnormal slows what follows.
HWY_INLINE Floats power_of_two(Floats exponent) {
  constexpr hn::RebindToSigned<decltype(f32)> bits;
  // Adding this rounds to a whole number, which is left in the lowest bits.
  const Floats rounder = all(0x1.8p23F);
  const Floats whole = hn::Add(exponent, rounder);
  const Floats fraction = hn::Sub(exponent, hn::Sub(whole, rounder));
  Floats power = hn::MulAdd(fraction, all(0.009582853F), all(0.055906425F));
  power = hn::MulAdd(fraction, power, all(0.240240986F));
  power = hn::MulAdd(fraction, power, all(0.693124193F));  // NOLINT(modernize-use-std-numbers): a fit
  power = hn::MulAdd(fraction, power, all(1));
  const auto scaled = hn::Add(hn::BitCast(bits, power), hn::ShiftLeft<23>(hn::BitCast(bits, whole)));
  return hn::IfThenElseZero(hn::Ge(exponent, all(-60)), hn::BitCast(f32, scaled));
}

}  // namespace
}  // namespace reprise::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
