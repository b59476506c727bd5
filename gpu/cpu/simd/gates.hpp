// Activation functions.

HWY_BEFORE_NAMESPACE();
namespace reprise::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE Floats sigmoid_of(Floats input) {
  const Floats decay = power_of_two(hn::Mul(hn::Abs(input), all(-log2_e)));
  return hn::Div(hn::IfNegativeThenElse(input, decay, all(1)), hn::Add(decay, all(1)));
}

/// GELU's tanh approximation, by way of `(1 + tanh(x)) / 2 = sigmoid(2 * x)`.
HWY_INLINE Floats gelu_of(Floats input) {
  constexpr float slope = 2 * std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
  const Floats factor = hn::MulAdd(hn::Mul(input, input), all(0.044715F * slope), all(slope));
  return hn::Mul(input, sigmoid_of(hn::Mul(input, factor)));
}

void gate(Gate function, std::span<const float> gates, const float* values, float* output) {
  const auto apply = [&](const auto& activation) HWY_ATTR {
    for_vectors(gates.size(), [&](size_t i, size_t count) HWY_ATTR {
      store(hn::Mul(activation(load(gates.data() + i, count)), load(values + i, count)), output + i, count);
    });
  };
  switch (function) {
    case Gate::sigmoid:
      return apply([](Floats input) HWY_ATTR { return sigmoid_of(input); });
    case Gate::silu:
      return apply([](Floats input) HWY_ATTR { return hn::Mul(input, sigmoid_of(input)); });
    case Gate::gelu_tanh:
      return apply([](Floats input) HWY_ATTR { return gelu_of(input); });
  }
}

void clamped_swiglu(std::span<float> gate_up) {
  constexpr float steepness = 1.702F;
  const size_t size = gate_up.size() / 2;
  for_vectors(size, [&](size_t i, size_t count) HWY_ATTR {
    const Floats gates = hn::Min(load(&gate_up[i], count), all(swiglu_limit));
    const Floats values = hn::Clamp(load(&gate_up[size + i], count), all(-swiglu_limit), all(swiglu_limit));
    const Floats activated = hn::Mul(gates, sigmoid_of(hn::Mul(gates, all(steepness))));
    store(hn::Mul(activated, hn::Add(values, all(1))), &gate_up[i], count);
  });
}

void gate_row(Activation activation, std::span<float> gate_up) {
  if (activation == Activation::clamped_swiglu) return clamped_swiglu(gate_up);
  const size_t size = gate_up.size() / 2;
  gate(activation == Activation::silu ? Gate::silu : Gate::gelu_tanh, gate_up.first(size), &gate_up[size],
       gate_up.data());
}

void soft_cap(std::span<float> values, float cap) {
  for_vectors(values.size(), [&](size_t i, size_t count) HWY_ATTR {
    const Floats share = sigmoid_of(hn::Mul(load(values.data() + i, count), all(2 / cap)));
    store(hn::MulSub(share, all(2 * cap), all(cap)), values.data() + i, count);
  });
}

}  // namespace
}  // namespace reprise::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
