// The convolution and the recurrence of gated DeltaNet.

HWY_BEFORE_NAMESPACE();
namespace reprise::cpu::HWY_NAMESPACE {
namespace {

void convolve(std::span<const float* const> inputs, const float* weights, size_t tap_stride,
              size_t row_stride, std::span<float> output) {
  // A head's rows are too far apart for the processor to foresee.
  constexpr size_t lead_rows = 4;
  for_vectors(output.size(), [&](size_t i, size_t count) HWY_ATTR {
    hwy::Prefetch(inputs.back() + lead_rows * row_stride + i);
    Floats sum = all(0);
    for (size_t tap = 0; tap < inputs.size(); ++tap)
      sum = hn::MulAdd(load(inputs[tap] + i, count), load(weights + tap * tap_stride + i, count), sum);
    store(hn::Mul(sum, sigmoid_of(sum)), output.data() + i, count);
  });
}

void set_length(std::span<float> values, float length) {
  constexpr float epsilon = 1e-6F;
  scale(values, length / std::sqrt(sum_of_squares(values) + epsilon));
}

constexpr size_t state_vectors = state_tile_columns / lanes;
using StateRow = std::array<Floats, state_vectors>;

HWY_INLINE void for_state_vectors(const auto& body) {
  HWY_UNROLL(8)
  for (size_t v = 0; v < state_vectors; ++v) body(v);
}

/// For each token: `state = decay * state + key * delta`, where `delta` is what the decayed state gets wrong
/// about the token's value, times beta. The output is the new state's answer to the query. That follows from
/// the old state's, so one pass reads the state for the key and the query, and a second updates it.
void delta_rule(const DeltaTokens& tokens, float* HWY_RESTRICT state) {
  const size_t key_size = tokens.key_size;
  for (size_t t = 0; t < tokens.gates.size(); ++t) {
    const float* query = tokens.queries + t * key_size;
    const float* key = tokens.keys + t * key_size;
    const float* values = tokens.values + t * tokens.value_stride;
    float* output = tokens.output + t * tokens.output_stride;
    const Floats overlap = all(dot({query, key_size}, key));

    StateRow for_key{};
    StateRow for_query{};
    for_state_vectors([&](size_t v) HWY_ATTR { for_key[v] = for_query[v] = all(0); });
    HWY_UNROLL(2)
    for (size_t i = 0; i < key_size; ++i) {
      for_state_vectors([&](size_t v) HWY_ATTR {
        const Floats stored = load(state + i * state_tile_columns + v * lanes);
        for_key[v] = hn::MulAdd(stored, all(key[i]), for_key[v]);
        for_query[v] = hn::MulAdd(stored, all(query[i]), for_query[v]);
      });
    }

    const Floats decay = all(tokens.gates[t].decay);
    StateRow delta{};
    for_state_vectors([&](size_t v) HWY_ATTR {
      const size_t first = std::min(v * lanes, tokens.columns);
      const size_t count = std::min(lanes, tokens.columns - first);
      const Floats error = hn::NegMulAdd(decay, for_key[v], load(values + first, count));
      delta[v] = hn::Mul(error, all(tokens.gates[t].beta));
      store(hn::MulAdd(overlap, delta[v], hn::Mul(decay, for_query[v])), output + first, count);
    });

    HWY_UNROLL(2)
    for (size_t i = 0; i < key_size; ++i) {
      const Floats strength = all(key[i]);
      for_state_vectors([&](size_t v) HWY_ATTR {
        float* stored = state + i * state_tile_columns + v * lanes;
        store(hn::MulAdd(strength, delta[v], hn::Mul(decay, load(stored))), stored);
      });
    }
  }
}

}  // namespace
}  // namespace reprise::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
