// The rules of gpu/cpu/sampler.cpp, with a block for each sample. Nothing is sorted, and weights are summed
// as integers, so the token does not depend on the order in which threads run.

#include "gpu/cuda/kernels/common.cuh"

namespace reprise::cuda {
namespace {

/// The likeliest token's weight. The sum over the largest vocabulary still fits 64 bits.
constexpr float full_weight = 0x1p40F;

Grid grid_for(Rows<float> logits) {
  constexpr uint32_t least_thread_tokens = 8;
  return {logits.count, threads_for(divide_up(logits.columns, least_thread_tokens))};
}

template <class Body>
__device__ void for_own(uint32_t begin, uint32_t end, Body body) {
#pragma unroll 4
  for (uint32_t i = begin + threadIdx.x; i < end; i += blockDim.x) body(i);
}

/// NaN becomes minus infinity, infinity the largest float, and minus zero plain zero.
__device__ float tame(float logit) {
  return fminf(fmaxf(logit, -infinity), largest_float) + 0.0F;
}

__device__ bool is_allowed(const Samples& samples, const SampleTask& task, uint32_t token) {
  return task.mask.count == 0 || (task.mask.in(samples.upload)[token / 64] >> token % 64 & 1) != 0;
}

__global__ void __launch_bounds__(most_threads, 1) adjust_row(Samples samples) {
  const SampleTask task = samples.tasks[blockIdx.x];
  if (!task.adjusts_logits()) return;
  const uint32_t vocabulary = samples.logits.columns;
  float* logits = samples.adjusted[blockIdx.x];
  // Twice the token's count in the output, plus 1 if it is in the prompt.
  uint32_t* uses = samples.scratch[blockIdx.x];
  for_own(0, vocabulary, [&](uint32_t token) {
    logits[token] = is_allowed(samples, task, token) ? __ldg(samples.logits[blockIdx.x] + token) : -infinity;
    uses[token] = 0;
  });
  __syncthreads();

  for_own(0, task.biases.count, [&](uint32_t i) {
    const auto [token, bias] = task.biases.in(samples.upload)[i];
    logits[token] += bias;
  });
  if (!task.has_history()) return;
  for_own(0, task.prompt.count, [&](uint32_t i) { atomicOr(&uses[task.prompt.in(samples.upload)[i]], 1U); });
  for_own(0, task.output.count, [&](uint32_t i) { atomicAdd(&uses[task.output.in(samples.upload)[i]], 2U); });
  __syncthreads();

  for_own(0, vocabulary, [&](uint32_t token) {
    if (uses[token] == 0) return;
    float logit = logits[token];
    logit = logit > 0 ? logit / task.repetition_penalty : logit * task.repetition_penalty;
    const uint32_t in_output = uses[token] / 2;
    if (in_output > 0)
      logit -= static_cast<float>(in_output) * task.frequency_penalty + task.presence_penalty;
    logits[token] = logit;
  });
}

/// Greater for a likelier token, and for the lower id among equals. Never 0.
using Rank = uint64_t;

__device__ uint32_t token_of(Rank rank) {
  return ~static_cast<uint32_t>(rank);
}

/// A row of logits, on which all of a block's threads call each function together. A `Measure` gives each
/// token an integer.
class Ranking {
 public:
  __device__ Ranking(const float* logits, uint32_t vocabulary, uint32_t* scratch)
      : logits_(logits), vocabulary_(vocabulary), list_(scratch) {
    for_own(0, vocabulary_, [&](uint32_t token) { own_best_ = Greater{}(own_best_, rank(token)); });
    best_ = token_of(reduce_block(own_best_, Greater{}));
    peak_ = logit(best_);
  }

  __device__ uint32_t vocabulary() const { return vocabulary_; }
  __device__ uint32_t best() const { return best_; }
  __device__ float peak() const { return peak_; }
  __device__ float logit(uint32_t token) const { return tame(__ldg(logits_ + token)); }

  __device__ Rank rank(uint32_t token) const {
    const uint32_t bits = __float_as_uint(logit(token));
    const uint32_t ordered = bits >> 31 != 0 ? ~bits : bits | 1U << 31;
    return Rank{ordered} << 32 | ~token;
  }

  /// `to_bits` is log2(e) over the temperature.
  __device__ uint64_t weight(uint32_t token, float to_bits) const {
    return static_cast<uint64_t>(fmaxf(power_of_two((logit(token) - peak_) * to_bits), 0) * full_weight);
  }

  template <class Measure>
  __device__ static uint64_t sum(uint32_t begin, uint32_t end, Measure measure) {
    uint64_t total = 0;
    for_own(begin, end, [&](uint32_t i) { total += measure(i); });
    return reduce_block(total, std::plus{});
  }

  /// The lowest rank among the fewest likeliest tokens whose measures reach `goal`, or 0 if none do.
  template <class Measure>
  __device__ Rank cut(uint64_t goal, Measure measure) {
    // The cut among each thread's best token is no higher, and usually rules out nearly all the rest.
    uint32_t end = threadIdx.x;
    if (own_best_ != 0) append(end, token_of(own_best_));
    const Rank floor = select(end, goal, measure);

    end = threadIdx.x;
    for_own(0, vocabulary_, [&](uint32_t token) {
      if (rank(token) >= floor) append(end, token);
    });
    return select(end, goal, measure);
  }

  __device__ Rank cut_at_count(uint32_t count) {
    return cut(count, [](uint32_t /*token*/) { return uint64_t{1}; });
  }

 private:
  /// Each thread keeps a list of tokens in the places that `for_own` visits.
  __device__ void append(uint32_t& end, uint32_t token) {
    list_[end] = token;
    end += blockDim.x;
  }

  /// `cut` among the listed tokens, by quickselect. The undecided ones rank between `low` and `high`.
  template <class Measure>
  __device__ Rank select(uint32_t end, uint64_t goal, Measure measure) {
    Rank low = 0;
    Rank high = ~Rank{0};
    while (true) {
      uint64_t lot = 0;
      uint32_t kept = threadIdx.x;
      for_own(0, end, [&](uint32_t i) {
        const uint32_t token = list_[i];
        if (rank(token) <= low || rank(token) >= high) return;
        append(kept, token);
        const uint32_t hash = token * 0x9e3779b1;
        lot = Greater{}(lot, uint64_t{hash} << 32 | ~token);
      });
      end = kept;
      lot = reduce_block(lot, Greater{});
      if (lot == 0) return low;

      const Rank pivot = rank(token_of(lot));
      const uint64_t above =
          sum(0, end, [&](uint32_t i) { return rank(list_[i]) >= pivot ? measure(list_[i]) : 0; });
      if (above >= goal) {
        low = pivot;
      } else {
        high = pivot;
        goal -= above;
      }
    }
  }

  const float* logits_;
  uint32_t vocabulary_;
  uint32_t* list_;
  Rank own_best_ = 0;
  uint32_t best_;
  float peak_;
};

__device__ uint32_t draw_token(Ranking& ranking, const SampleTask& task) {
  const uint32_t vocabulary = ranking.vocabulary();
  const float to_bits = fminf(log2_e / task.temperature, largest_float);
  Rank least_rank = task.top_k > 0 && task.top_k < vocabulary ? ranking.cut_at_count(task.top_k) : 0;
  uint64_t least_weight = 0;
  const auto kept_weight = [&](uint32_t token) {
    const uint64_t weight = ranking.weight(token, to_bits);
    return ranking.rank(token) >= least_rank && weight >= least_weight ? weight : 0;
  };
  if (task.top_p < 1) {
    const auto total = static_cast<double>(Ranking::sum(0, vocabulary, kept_weight));
    least_rank = ranking.cut(static_cast<uint64_t>(fmaxf(task.top_p, 0) * total), kept_weight);
  }
  least_weight = static_cast<uint64_t>(fminf(task.min_p, 1) * full_weight);

  // The token at `draw` of the way through the weights, in order of id.
  const uint64_t total = Ranking::sum(0, vocabulary, kept_weight);
  auto target = static_cast<uint64_t>(task.draw * static_cast<double>(total));
  if (target >= total) target = total - 1;
  uint32_t begin = 0;
  for (uint32_t end = vocabulary; end - begin > 1;) {
    const uint32_t middle = (begin + end) / 2;
    const uint64_t before = Ranking::sum(begin, middle, kept_weight);
    if (target < before) {
      end = middle;
    } else {
      begin = middle;
      target -= before;
    }
  }
  return begin;
}

__device__ uint32_t choose(const Samples& samples, const SampleTask& task) {
  const Rows<float> logits = task.adjusts_logits() ? samples.adjusted : samples.logits;
  Ranking ranking(logits[blockIdx.x], logits.columns, samples.scratch[blockIdx.x]);
  if (ranking.peak() > -infinity) return task.temperature == 0 ? ranking.best() : draw_token(ranking, task);

  Rank first_allowed = 0;
  for_own(0, logits.columns, [&](uint32_t token) {
    if (is_allowed(samples, task, token)) first_allowed = Greater{}(first_allowed, Rank{~token});
  });
  first_allowed = reduce_block(first_allowed, Greater{});
  return first_allowed == 0 ? 0 : token_of(first_allowed);
}

__device__ void report_logprobs(const Samples& samples, const SampleTask& task, uint32_t chosen) {
  __shared__ uint32_t reported;
  if (threadIdx.x == 0) reported = 0;  // The reductions' barriers come before its use.
  Ranking ranking(samples.logits[blockIdx.x], samples.logits.columns, samples.scratch[blockIdx.x]);
  const uint64_t total =
      Ranking::sum(0, ranking.vocabulary(), [&](uint32_t token) { return ranking.weight(token, log2_e); });
  const float log_total = logf(static_cast<float>(total) / full_weight);
  const auto scored = [&](uint32_t token) {
    const float logit = ranking.logit(token);
    return Scored{token, logit == -infinity ? logit : logit - ranking.peak() - log_total, logit};
  };

  Scored* results = samples.results + task.first_result;
  if (threadIdx.x == 0) results[0] = scored(chosen);
  if (task.top_logprobs == 0) return;
  const Rank least = ranking.cut_at_count(task.top_logprobs);
  for_own(0, ranking.vocabulary(), [&](uint32_t token) {
    if (ranking.rank(token) >= least) results[1 + atomicAdd(&reported, 1U)] = scored(token);
  });
}

__global__ void __launch_bounds__(most_threads, 1) choose_for_row(const __grid_constant__ Samples samples) {
  const SampleTask& task = samples.tasks[blockIdx.x];
  const uint32_t chosen = choose(samples, task);
  if (task.top_logprobs != none) {
    report_logprobs(samples, task, chosen);
  } else if (threadIdx.x == 0) {
    samples.results[task.first_result] = {chosen};
  }
}

}  // namespace

void adjust_logits(StreamHandle stream, const Samples& samples) {
  launch(stream, adjust_row, grid_for(samples.logits), samples);
}

void choose_tokens(StreamHandle stream, const Samples& samples) {
  launch(stream, choose_for_row, grid_for(samples.logits), samples);
}

}  // namespace reprise::cuda
