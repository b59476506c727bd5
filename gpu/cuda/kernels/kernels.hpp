#pragma once

#include <cstddef>
#include <cstdint>

struct CUstream_st;

/// The kernels' arguments, and the functions that launch them. Every pointer is to device memory unless it
/// says otherwise. nvcc reads this header too, as C++20.
namespace reprise::cuda {

using StreamHandle = CUstream_st*;

enum class Bf16 : uint16_t {};

inline constexpr uint32_t page_tokens = 16;
/// Rows are padded with zeros to a multiple of this many elements: 16 bytes of bf16, the widest load.
inline constexpr uint32_t pack_elements = 8;
inline constexpr uint32_t none = ~uint32_t{0};

constexpr uint32_t divide_up(uint32_t count, uint32_t unit) {
  return (count + unit - 1) / unit;
}

constexpr uint32_t round_up(uint32_t count, uint32_t unit) {
  return divide_up(count, unit) * unit;
}

template <class Element>
struct Rows {
  Element* data = nullptr;
  uint32_t count = 0;
  uint32_t columns = 0;
  uint32_t stride = 0;

  constexpr Element* operator[](uint32_t row) const { return data + size_t{row} * stride; }
};

/// The location of an array within a step's `Upload`.
template <class Element>
struct Part {
  size_t offset_bytes = 0;
  uint32_t count = 0;

  constexpr const Element* in(const std::byte* upload) const {
    return reinterpret_cast<const Element*>(upload + offset_bytes);
  }
};

struct RowInput {
  uint32_t token = 0;
  uint32_t position = 0;
  /// Where its KV goes; `none` for a row that only fills a graph's batch.
  uint32_t page = none;
};

struct Heads {
  uint32_t queries = 0;
  uint32_t kv = 0;
  uint32_t size = 0;

  /// Attention is compiled for three sizes, and other heads are padded with zeros.
  constexpr uint32_t padded_size() const { return size <= 64 ? 64 : size <= 128 ? 128 : 256; }
  /// How many query heads share a KV head.
  constexpr uint32_t group() const { return queries / kv; }
  /// A page holds, for each layer and each KV head, its tokens' keys and then their values.
  constexpr uint32_t head_elements() const { return 2 * page_tokens * padded_size(); }
};

/// One layer's share of the pool.
struct LayerKv {
  Bf16* first_page = nullptr;
  size_t page_elements = 0;
};

// copy.cu

inline constexpr size_t copy_unit_bytes = 16;

/// Either side may be pinned host memory. The addresses and `bytes` are multiples of `copy_unit_bytes`.
void copy_by_kernel(StreamHandle stream, const std::byte* from, std::byte* to, size_t bytes);

// rows.cu

/// Looks up each row's token, and computes its rope cosines and sines, which all layers share.
void embed(StreamHandle stream, const RowInput* inputs, Rows<Bf16> table, Rows<float> hidden,
           const float* frequencies, Rows<float> rope_table);
void normalize(StreamHandle stream, Rows<float> input, const float* gains, float epsilon, Rows<Bf16> output);
void add_bias(StreamHandle stream, const float* bias, Rows<float> rows);
void add_bias(StreamHandle stream, const float* bias, Rows<Bf16> rows);
/// Replaces the first half of each row by silu(first half) * second half.
void gate(StreamHandle stream, Rows<Bf16> gate_up);
/// Moves row `sources[i]` to row `i`. The sources ascend.
void keep_rows(StreamHandle stream, const uint32_t* sources, Rows<float> rows);

struct Rotation {
  const RowInput* inputs = nullptr;
  Rows<float> qkv;
  Rows<float> rope_table;
  Heads heads;
  /// Null where heads are not normalised.
  const float* query_gains = nullptr;
  const float* key_gains = nullptr;
  float epsilon = 0;
  Rows<Bf16> queries;
  LayerKv kv;
};

/// Applies the QK norm and RoPE, and writes the padded heads: queries to `queries`, keys and values to the
/// pages.
void rotate_and_store(StreamHandle stream, const Rotation& rotation);

// attention.cu

/// Decoding has few queries and is bound by memory, so its blocks are single warps, many at a time.
enum class Tiling { decode, prefill };

/// The queries and tokens that a thread block handles at a time. The largest shape needs 96 KiB of shared
/// memory, which every GPU from sm_80 on allows.
struct TileShape {
  constexpr TileShape(Tiling tiling, uint32_t padded_head_size)
      : warps(tiling == Tiling::prefill ? 4 : 1),
        warp_queries(tiling == Tiling::prefill && padded_head_size <= 128 ? 32 : 16),
        tokens((tiling == Tiling::prefill ? 64 : 32) / (padded_head_size <= 128 ? 1 : 2)) {}

  constexpr uint32_t queries() const { return warps * warp_queries; }

  uint32_t warps;
  uint32_t warp_queries;
  uint32_t tokens;
};

/// Some queries of one sequence over a stretch of its positions, for each KV head. A query's number is
/// `row * group + head`, counting only the heads that share the KV head.
struct AttentionTask {
  uint32_t first_query = 0;
  /// 0 for a task that only fills a graph's grid.
  uint32_t queries = 0;
  /// The first query's position, and its number in the output.
  uint32_t position = 0;
  uint32_t first_output = 0;
  /// Where the sequence's pages start in the page tables.
  uint32_t first_page = 0;
  /// `begin` starts a tile. `end` does too, or follows the last query's position.
  uint32_t begin = 0;
  uint32_t end = 0;
  /// Where the results go if other tasks have the rest of the positions, and else `none`.
  uint32_t first_partial = none;
};

/// One query whose positions were divided among tasks.
struct AttentionMerge {
  uint32_t output = 0;
  uint32_t first_partial = 0;
  uint32_t partial_stride = 0;
  /// 0 for a merge that only fills a graph's grid.
  uint32_t partials = 0;
};

/// A partial softmax: the highest base-2 score over some positions, and the sum of their weights relative to
/// it.
struct alignas(8) Softmax {
  float peak;
  float weight;
};

struct Attention {
  Heads heads;
  Rows<Bf16> queries;
  LayerKv kv;
  const uint32_t* page_tables = nullptr;
  /// For each partial result and KV head: a padded head of weighted values, and their `Softmax`.
  float* partial_values = nullptr;
  Softmax* partial_softmaxes = nullptr;
  Rows<Bf16> output;
};

/// Configures the kernel on the current GPU, and returns how many of its blocks fit a multiprocessor.
uint32_t prepare_attention(Tiling tiling, Heads heads);
void attend(StreamHandle stream, const Attention& attention, Tiling tiling, const AttentionTask* tasks,
            uint32_t count);
void merge(StreamHandle stream, const Attention& attention, const AttentionMerge* merges, uint32_t count);

// digest.cu

/// Each row is a page, whose length and address are multiples of 16 bytes. `digests` may be pinned host
/// memory.
void digest(StreamHandle stream, Rows<uint64_t> pages, uint64_t* digests);

// sampler.cu

struct Bias {
  uint32_t token = 0;
  float bias = 0;
};

struct Scored {
  uint32_t token = 0;
  float logprob = 0;
  /// Used for ranking, as two logits can round to one log-probability.
  float logit = 0;
};

/// One row's `Sampling`.
struct SampleTask {
  /// Each token at most once.
  Part<Bias> biases;
  Part<uint32_t> prompt;
  Part<uint32_t> output;
  Part<uint64_t> mask;
  float repetition_penalty = 1;
  float frequency_penalty = 0;
  float presence_penalty = 0;
  float temperature = 1;
  uint32_t top_k = 0;
  float top_p = 1;
  float min_p = 0;
  double draw = 0;
  /// At most the vocabulary's size, or `none`.
  uint32_t top_logprobs = none;
  /// Where the chosen token goes. The likeliest follow it, in no order.
  uint32_t first_result = 0;

  constexpr bool has_history() const { return prompt.count + output.count > 0; }
  constexpr bool adjusts_logits() const { return biases.count > 0 || mask.count > 0 || has_history(); }
};

struct Samples {
  const std::byte* upload = nullptr;
  const SampleTask* tasks = nullptr;
  Rows<float> logits;
  /// Scratch space, in the shape of the logits.
  Rows<float> adjusted;
  Rows<uint32_t> scratch;
  /// In pinned host memory.
  Scored* results = nullptr;
};

/// Must come before `choose_tokens` if any task adjusts its logits.
void adjust_logits(StreamHandle stream, const Samples& samples);
void choose_tokens(StreamHandle stream, const Samples& samples);

}  // namespace reprise::cuda
