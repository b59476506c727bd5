// Paged causal attention on the tensor cores, in the manner of FlashAttention-2. A block takes the queries of
// all the heads that share a KV head, so it reads each key and value once, while it works on the tile before.

#include "gpu/cuda/kernels/common.cuh"

namespace reprise::cuda {
namespace {

/// A matrix product takes 16 queries and 16 terms, and gives 8 columns.
constexpr uint32_t side = 16;
/// Under any real score, but finite: a query that has seen nothing yet must not compute infinity - infinity.
constexpr float lowest_peak = -1e30F;

/// Heads in shared memory. Each row's packs are permuted, so that 8 rows of a column lie in different banks.
template <uint32_t HeadSize, uint32_t Count>
struct Tile {
  static constexpr uint32_t row_packs = HeadSize / pack_elements;

  __device__ Pack<Bf16>* at(uint32_t row, uint32_t pack) {
    return &packs[row * row_packs + (pack ^ row % 8)];
  }

  /// The same, within a square of 16 x 16 elements. The permutation repeats every four squares across, and in
  /// each one down. Put so, the compiler keeps four addresses in registers for a whole tile.
  __device__ Pack<Bf16>* in_square(uint32_t down, uint32_t across, uint32_t row, uint32_t pack) {
    return at(row, across % 4 * 2 + pack) + (down * side * row_packs + across / 4 * 8);
  }

  std::array<Pack<Bf16>, size_t{Count} * row_packs> packs;
};

/// Where a query's head starts, in rows whose heads are `head_size` apart.
__device__ Bf16* head_of(Rows<Bf16> rows, Heads heads, uint32_t head_size, uint32_t kv_head, uint32_t query) {
  const size_t head = kv_head * heads.group() + query % heads.group();
  return rows[query / heads.group()] + head * head_size;
}

/// One thread's part in a task. Each warp has its own queries, in bands of 16, and all share the keys and
/// values. In each band a lane holds two rows, 8 apart, and shares each with three other lanes.
template <Tiling Kind, uint32_t HeadSize>
class AttentionThread {
 public:
  static constexpr TileShape shape{Kind, HeadSize};
  static constexpr uint32_t threads = shape.warps * warp_lanes;
  static constexpr uint32_t tokens = shape.tokens;
  static constexpr uint32_t warp_queries = shape.warp_queries;
  static constexpr uint32_t block_queries = shape.queries();
  static constexpr uint32_t bands = warp_queries / side;
  static constexpr uint32_t head_packs = HeadSize / pack_elements;

  struct Stage {
    Tile<HeadSize, tokens> keys;
    Tile<HeadSize, tokens> values;
  };

  struct Shared {
    Tile<HeadSize, block_queries> queries;
    std::array<Stage, 2> stages;
  };

  __device__ AttentionThread(const Attention& attention, const AttentionTask& task, uint32_t kv_head)
      : attention_(attention),
        task_(task),
        kv_head_(kv_head),
        shared_(*reinterpret_cast<Shared*>(dynamic_shared_memory())),
        to_bits_(log2_e * rsqrtf(static_cast<float>(attention.heads.size))) {
    for_each_row([&](uint32_t band, uint32_t half) { softmaxes_[band][half] = {lowest_peak, 0}; });
  }

  __device__ void run() {
    fetch_queries();
    fetch(task_.begin, shared_.stages[0]);
    for (uint32_t first = task_.begin, stage_index = 0; first < task_.end;
         first += tokens, stage_index ^= 1) {
      await_copies();
      __syncthreads();  // This tile has arrived, and no warp still reads the last.
      if (first + tokens < task_.end) fetch(first + tokens, shared_.stages[stage_index ^ 1]);
      if (warp() * warp_queries >= task_.queries) continue;

      Scores scores = score(shared_.stages[stage_index]);
      if (first + tokens - 1 > task_.position) hide_the_future(first, scores);
      weigh(scores);
      gather(scores, shared_.stages[stage_index]);
    }
    for_each_row([&](uint32_t band, uint32_t half) { write(band, half); });
  }

 private:
  using Scores = std::array<std::array<Sums, tokens / 8>, bands>;

  /// Unrolled, as an array stays in registers only if all its indices are constants.
  template <uint32_t Count, class Body>
  __device__ static void repeat(Body body) {
#pragma unroll
    for (uint32_t i = 0; i < Count; ++i) body(i);
  }

  template <class Body>
  __device__ static void for_each_row(Body body) {
    repeat<2 * bands>([&](uint32_t row) { body(row / 2, row % 2); });
  }

  /// Counted from the task's first.
  __device__ static uint32_t query_of(uint32_t band, uint32_t half) {
    return warp() * warp_queries + band * side + half * 8 + lane() / 4;
  }

  __device__ void fetch_queries() {
    for (uint32_t i = threadIdx.x; i < block_queries * head_packs; i += threads) {
      const uint32_t query = i / head_packs;
      const uint32_t pack = i % head_packs;
      const bool wanted = query < task_.queries;
      const Bf16* head = head_of(attention_.queries, attention_.heads, HeadSize, kv_head_,
                                 task_.first_query + (wanted ? query : 0));
      copy_async(shared_.queries.at(query, pack), head + size_t{pack} * pack_elements, wanted);
    }
  }

  /// Slots past the task's end become zeros: what they hold may not be a number, which no weight would hide.
  __device__ void fetch(uint32_t first, Stage& stage) {
    constexpr uint32_t page_packs = page_tokens * head_packs;
    const Bf16* origin = attention_.kv.first_page + size_t{kv_head_} * 2 * page_tokens * HeadSize;
    const uint32_t* table = attention_.page_tables + task_.first_page + first / page_tokens;
    std::array<uint32_t, tokens / page_tokens> pages;
    repeat<tokens / page_tokens>(
        [&](uint32_t nth) { pages[nth] = table[first + nth * page_tokens < task_.end ? nth : 0]; });

    repeat<tokens / page_tokens>([&](uint32_t nth) {
      const auto* keys =
          reinterpret_cast<const Pack<Bf16>*>(origin + pages[nth] * attention_.kv.page_elements);
      repeat<page_packs / threads>([&](uint32_t round) {
        const uint32_t i = round * threads + threadIdx.x;
        const uint32_t token = nth * page_tokens + i / head_packs;
        const bool wanted = first + token < task_.end;
        copy_async(stage.keys.at(token, i % head_packs), keys + i, wanted);
        copy_async(stage.values.at(token, i % head_packs), keys + page_packs + i, wanted);
      });
    });
  }

  __device__ Scores score(Stage& stage) {
    Scores scores{};
    repeat<HeadSize / side>([&](uint32_t k) {
      std::array<Fragment, bands> queries;
      repeat<bands>([&](uint32_t band) {
        queries[band] =
            load_matrices(shared_.queries.in_square(warp() * bands + band, k, lane() % 16, lane() / 16));
      });
      repeat<tokens / side>([&](uint32_t n) {
        const uint32_t token = lane() / 16 * 8 + lane() % 8;
        const Fragment keys = load_matrices(stage.keys.in_square(n, k, token, lane() / 8 % 2));
        repeat<bands>([&](uint32_t band) {
          multiply_add(scores[band][2 * n], queries[band], keys[0], keys[1]);
          multiply_add(scores[band][2 * n + 1], queries[band], keys[2], keys[3]);
        });
      });
    });
    return scores;
  }

  __device__ void hide_the_future(uint32_t first, Scores& scores) const {
    const uint32_t group = attention_.heads.group();
    for_each_row([&](uint32_t band, uint32_t half) {
      const uint32_t position = task_.position + (task_.first_query % group + query_of(band, half)) / group;
      repeat<tokens / 4>([&](uint32_t i) {
        const uint32_t token = first + i / 2 * 8 + lane() % 4 * 2 + i % 2;
        if (token > position) scores[band][i / 2][2 * half + i % 2] = -infinity;
      });
    });
  }

  /// Turns scores into weights relative to each row's new peak, and scales what went before to match.
  __device__ void weigh(Scores& scores) {
    for_each_row([&](uint32_t band, uint32_t half) {
      const auto at = [&](uint32_t i) -> float& { return scores[band][i / 2][2 * half + i % 2]; };
      Softmax& softmax = softmaxes_[band][half];
      float highest = -infinity;
      repeat<tokens / 4>([&](uint32_t i) { highest = fmaxf(highest, at(i)); });
      const float peak = fmaxf(softmax.peak, reduce_lanes<4>(highest, Greater{}) * to_bits_);

      const float decay = power_of_two(softmax.peak - peak);
      // Most tiles leave the peak as it is. Without this branch, ptxas also spills registers on sm_90.
      if (decay != 1) {
        repeat<HeadSize / 4>([&](uint32_t i) { totals_[band][i / 2][2 * half + i % 2] *= decay; });
      }
      softmax = {peak, softmax.weight * decay};
      repeat<tokens / 4>([&](uint32_t i) {
        at(i) = power_of_two(at(i) * to_bits_ - peak);
        softmax.weight += at(i);
      });
    });
  }

  /// Two neighbouring products' results lie in a lane just as the next product's left side must.
  __device__ void gather(const Scores& weights, Stage& stage) {
    repeat<tokens / side>([&](uint32_t k) {
      std::array<Fragment, bands> left;
      repeat<4 * bands>([&](uint32_t i) {
        const Sums& sums = weights[i / 4][2 * k + i / 2 % 2];
        left[i / 4][i % 4] = i % 2 == 0 ? pack_pair(sums[0], sums[1]) : pack_pair(sums[2], sums[3]);
      });
      repeat<HeadSize / side>([&](uint32_t n) {
        const Fragment values =
            load_matrices_transposed(stage.values.in_square(k, n, lane() % 16, lane() / 16));
        repeat<bands>([&](uint32_t band) {
          multiply_add(totals_[band][2 * n], left[band], values[0], values[1]);
          multiply_add(totals_[band][2 * n + 1], left[band], values[2], values[3]);
        });
      });
    });
  }

  __device__ void write(uint32_t band, uint32_t half) const {
    const Heads heads = attention_.heads;
    const uint32_t query = query_of(band, half);
    const uint32_t column = lane() % 4 * 2;
    const float weight = reduce_lanes<4>(softmaxes_[band][half].weight, std::plus{});
    if (query >= task_.queries) return;
    const auto pair = [&](uint32_t n) {
      return std::array{totals_[band][n][2 * half], totals_[band][n][2 * half + 1]};
    };

    if (task_.first_partial != none) {
      const size_t partial = size_t{task_.first_partial + query} * heads.kv + kv_head_;
      if (column == 0) attention_.partial_softmaxes[partial] = {softmaxes_[band][half].peak, weight};
      float* to = attention_.partial_values + partial * HeadSize;
      repeat<HeadSize / 8>([&](uint32_t n) { store(pair(n), &to[n * 8 + column]); });
      return;
    }
    Bf16* to = head_of(attention_.output, heads, heads.size, kv_head_, task_.first_output + query);
    const float share = 1 / weight;
    repeat<HeadSize / 8>([&](uint32_t n) {
      if (n * 8 + column >= heads.size) return;
      store(std::array{narrow(pair(n)[0] * share), narrow(pair(n)[1] * share)}, &to[n * 8 + column]);
    });
  }

  const Attention& attention_;
  const AttentionTask& task_;
  uint32_t kv_head_;
  Shared& shared_;
  /// Turns a product into a score for a softmax in base 2.
  float to_bits_;
  /// The weights are this lane's alone until the end.
  std::array<std::array<Softmax, 2>, bands> softmaxes_;
  std::array<std::array<Sums, HeadSize / 8>, bands> totals_{};
};

template <Tiling Kind, uint32_t HeadSize>
__global__ void __launch_bounds__((AttentionThread<Kind, HeadSize>::threads))
    attend_task(const __grid_constant__ Attention attention, const AttentionTask* tasks) {
  const AttentionTask task = tasks[blockIdx.x / attention.heads.kv];
  if (task.queries > 0)
    AttentionThread<Kind, HeadSize>(attention, task, blockIdx.x % attention.heads.kv).run();
}

/// A thread for each element of a head.
__global__ void merge_query(Attention attention, const AttentionMerge* merges) {
  const Heads heads = attention.heads;
  const AttentionMerge merge = merges[blockIdx.x];
  const uint32_t kv_head = blockIdx.y;
  if (merge.partials == 0 || threadIdx.x >= heads.size) return;

  Softmax whole{lowest_peak, 0};
  float total = 0;
#pragma unroll 8
  for (uint32_t i = 0; i < merge.partials; ++i) {
    const size_t partial = size_t{merge.first_partial + i * merge.partial_stride} * heads.kv + kv_head;
    const Softmax next = attention.partial_softmaxes[partial];
    const float peak = fmaxf(whole.peak, next.peak);
    const float kept = power_of_two(whole.peak - peak);
    const float added = power_of_two(next.peak - peak);
    total = total * kept + attention.partial_values[partial * heads.padded_size() + threadIdx.x] * added;
    whole = {peak, whole.weight * kept + next.weight * added};
  }
  head_of(attention.output, heads, heads.size, kv_head, merge.output)[threadIdx.x] =
      narrow(total / whole.weight);
}

struct Variant {
  void (*kernel)(Attention, const AttentionTask*);
  uint32_t threads;
  uint32_t shared_bytes;
};

template <uint32_t HeadSize>
Variant variant_for(Tiling tiling) {
  using Decode = AttentionThread<Tiling::decode, HeadSize>;
  using Prefill = AttentionThread<Tiling::prefill, HeadSize>;
  if (tiling == Tiling::decode) {
    return {attend_task<Tiling::decode, HeadSize>, Decode::threads, sizeof(typename Decode::Shared)};
  }
  return {attend_task<Tiling::prefill, HeadSize>, Prefill::threads, sizeof(typename Prefill::Shared)};
}

Variant variant_for(Tiling tiling, Heads heads) {
  if (heads.padded_size() == 64) return variant_for<64>(tiling);
  return heads.padded_size() == 128 ? variant_for<128>(tiling) : variant_for<256>(tiling);
}

}  // namespace

uint32_t prepare_attention(Tiling tiling, Heads heads) {
  const auto [kernel, threads, shared_bytes] = variant_for(tiling, heads);
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                             static_cast<int>(shared_bytes)),
        "give attention its shared memory");
  int blocks = 0;
  check(
      cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, static_cast<int>(threads), shared_bytes),
      "measure attention's occupancy");
  return blocks;
}

void attend(StreamHandle stream, const Attention& attention, Tiling tiling, const AttentionTask* tasks,
            uint32_t count) {
  const auto [kernel, threads, shared_bytes] = variant_for(tiling, attention.heads);
  launch(stream, kernel, {count * attention.heads.kv, threads, shared_bytes}, attention, tasks);
}

void merge(StreamHandle stream, const Attention& attention, const AttentionMerge* merges, uint32_t count) {
  launch(stream, merge_query, {dim3(count, attention.heads.kv), threads_for(attention.heads.size)}, attention,
         merges);
}

}  // namespace reprise::cuda
