// Kernels that work along one row.

#include "gpu/cuda/kernels/common.cuh"

namespace reprise::cuda {
namespace {

/// Where a row's columns are spread over blocks, `blockIdx.y` counts them.
constexpr uint32_t column_threads = 256;

Grid across(uint32_t rows, uint32_t columns) {
  return {dim3(rows, divide_up(columns, column_threads)), column_threads};
}

__device__ uint32_t own_column() {
  return blockIdx.y * column_threads + threadIdx.x;
}

__global__ void embed_row(const RowInput* inputs, Rows<Bf16> table, Rows<float> hidden,
                          const float* frequencies, Rows<float> rope_table) {
  const uint32_t row = blockIdx.x;
  const RowInput input = inputs[row];
  for (uint32_t i = threadIdx.x; i < hidden.columns; i += blockDim.x) {
    hidden[row][i] = widen(table[input.token][i]);
  }
  const uint32_t planes = rope_table.columns / 2;
  for (uint32_t plane = threadIdx.x; plane < planes; plane += blockDim.x) {
    // The angle is rounded to a float, as it was in training.
    const float angle = static_cast<float>(input.position) * frequencies[plane];
    sincosf(angle, &rope_table[row][planes + plane], &rope_table[row][plane]);
  }
}

__global__ void __launch_bounds__(max_threads)
    normalize_row(Rows<float> input, const float* gains, float epsilon, Rows<Bf16> output) {
  const uint32_t row = blockIdx.x;
  const uint32_t first = threadIdx.x * pack_elements;
  const uint32_t step = blockDim.x * pack_elements;
  float squares = 0;
  for (uint32_t i = first; i < input.columns; i += step) {
    for (const float value : load(input[row] + i)) squares += value * value;
  }
  squares = reduce_block(squares, std::plus{});
  const float factor = rsqrtf(squares / static_cast<float>(input.columns) + epsilon);

  for (uint32_t i = first; i < input.columns; i += step) {
    const auto values = load(input[row] + i);
    const auto gain = load(gains + i);
    std::array<Bf16, pack_elements> normed;
    for (uint32_t j = 0; j < pack_elements; ++j) normed[j] = narrow(values[j] * factor * gain[j]);
    store(normed, output[row] + i);
  }
}

__device__ void add_to(float& sum, float term) {
  sum += term;
}

__device__ void add_to(Bf16& sum, float term) {
  sum = narrow(widen(sum) + term);
}

template <class Element>
__global__ void add_bias_to_row(const float* bias, Rows<Element> rows) {
  if (own_column() < rows.columns) add_to(rows[blockIdx.x][own_column()], bias[own_column()]);
}

template <uint32_t Width>
__global__ void gate_row(Rows<Bf16> gate_up) {
  const uint32_t half = gate_up.columns / 2;
  if (own_column() * Width >= half) return;
  Bf16* place = gate_up[blockIdx.x] + size_t{own_column()} * Width;
  auto gates = load<Width>(place);
  const auto values = load<Width>(place + half);
  for (uint32_t i = 0; i < Width; ++i) {
    const float input = widen(gates[i]);
    gates[i] = narrow(__fdividef(input, 1 + power_of_two(-log2_e * input)) * widen(values[i]));
  }
  store(gates, place);
}

/// A column stays with one thread, which reads each row before it overwrites it.
__global__ void keep_column(const uint32_t* sources, Rows<float> rows) {
  if (own_column() >= rows.columns) return;
  for (uint32_t row = 0; row < rows.count; ++row) {
    if (sources[row] != row) rows[row][own_column()] = rows[sources[row]][own_column()];
  }
}

/// One warp's work. `gains` and `cos_sin` are null where the head is not normalised, or not rotated.
__device__ void store_head(const float* head, Heads heads, const float* gains, float epsilon,
                           const float* cos_sin, Bf16* to) {
  float factor = 1;
  if (gains != nullptr) {
    float squares = 0;
    for (uint32_t i = lane(); i < heads.size; i += warp_lanes) squares += head[i] * head[i];
    factor = rsqrtf(reduce_lanes(squares, std::plus{}) / static_cast<float>(heads.size) + epsilon);
  }
  const auto normed = [&](uint32_t i) { return gains != nullptr ? head[i] * factor * gains[i] : head[i]; };

  const uint32_t planes = heads.size / 2;
  for (uint32_t plane = lane(); plane < planes; plane += warp_lanes) {
    const float cosine = cos_sin != nullptr ? cos_sin[plane] : 1;
    const float sine = cos_sin != nullptr ? cos_sin[planes + plane] : 0;
    const float first = normed(plane);
    const float second = normed(planes + plane);
    to[plane] = narrow(first * cosine - second * sine);
    to[planes + plane] = narrow(second * cosine + first * sine);
  }
  for (uint32_t i = heads.size + lane(); i < heads.padded_size(); i += warp_lanes) to[i] = Bf16{};
}

/// A warp for each head of queries, keys and values.
__global__ void rotate_row(Rotation rotation) {
  const Heads heads = rotation.heads;
  const uint32_t row = blockIdx.x;
  const uint32_t head = own_column() / warp_lanes;
  if (head >= heads.queries + 2 * heads.kv) return;
  const float* from = rotation.qkv[row] + size_t{head} * heads.size;
  if (head < heads.queries) {
    store_head(from, heads, rotation.query_gains, rotation.epsilon, rotation.rope_table[row],
               rotation.queries[row] + size_t{head} * heads.padded_size());
    return;
  }

  const RowInput input = rotation.inputs[row];
  if (input.page == none) return;
  const bool is_key = head < heads.queries + heads.kv;
  const size_t kv_head = (head - heads.queries) % heads.kv;
  const size_t slot = (is_key ? 0 : page_tokens) + input.position % page_tokens;
  Bf16* page = rotation.kv.first_page + input.page * rotation.kv.page_elements;
  store_head(from, heads, is_key ? rotation.key_gains : nullptr, rotation.epsilon,
             is_key ? rotation.rope_table[row] : nullptr,
             page + kv_head * heads.head_elements() + slot * heads.padded_size());
}

}  // namespace

void embed(StreamHandle stream, const RowInput* inputs, Rows<Bf16> table, Rows<float> hidden,
           const float* frequencies, Rows<float> rope_table) {
  launch(stream, embed_row, {hidden.count, threads_for(divide_up(hidden.columns, pack_elements))}, inputs,
         table, hidden, frequencies, rope_table);
}

void normalize(StreamHandle stream, Rows<float> input, const float* gains, float epsilon, Rows<Bf16> output) {
  launch(stream, normalize_row, {input.count, threads_for(divide_up(input.columns, pack_elements))}, input,
         gains, epsilon, output);
}

void add_bias(StreamHandle stream, const float* bias, Rows<float> rows) {
  launch(stream, add_bias_to_row<float>, across(rows.count, rows.columns), bias, rows);
}

void add_bias(StreamHandle stream, const float* bias, Rows<Bf16> rows) {
  launch(stream, add_bias_to_row<Bf16>, across(rows.count, rows.columns), bias, rows);
}

void gate(StreamHandle stream, Rows<Bf16> gate_up) {
  const uint32_t half = gate_up.columns / 2;
  if (half % pack_elements == 0) {
    launch(stream, gate_row<pack_elements>, across(gate_up.count, half / pack_elements), gate_up);
  } else {
    launch(stream, gate_row<1>, across(gate_up.count, half), gate_up);
  }
}

void keep_rows(StreamHandle stream, const uint32_t* sources, Rows<float> rows) {
  if (rows.count > 0) launch(stream, keep_column, across(1, rows.columns), sources, rows);
}

void rotate_and_store(StreamHandle stream, const Rotation& rotation) {
  const uint32_t heads = rotation.heads.queries + 2 * rotation.heads.kv;
  launch(stream, rotate_row, across(rotation.qkv.count, heads * warp_lanes), rotation);
}

}  // namespace reprise::cuda
