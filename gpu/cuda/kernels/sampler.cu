// The rules of gpu/cpu/sampler.cpp, with a block for each sample. Nothing is sorted, and weights are summed
// as integers, so the token does not depend on the order in which threads run.

#include "gpu/cuda/kernels/common.cuh"

namespace reprise::cuda {
namespace {

/// The likeliest token's weight. The sum over the largest vocabulary still fits 64 bits.
constexpr float full_weight = 0x1p40F;

Grid grid_for(Rows<float> logits) {
  constexpr uint32_t min_thread_tokens = 8;
  return {logits.count, threads_for(divide_up(logits.columns, min_thread_tokens))};
}

template <class Body>
__device__ void for_own(uint32_t begin, uint32_t end, Body body) {
  for (uint32_t i = begin + threadIdx.x; i < end; i += blockDim.x) body(i);
}

/// As `for_own`, and also gives `body` what `load` reads for each. A block is alone on its row, so the
/// latency of its loads bounds it. They are issued in batches, which repeat the first load past the end: a
/// branch between two loads would make the second wait for the first.
template <class Load, class Body>
__device__ void for_own_loaded(uint32_t begin, uint32_t end, Load load, Body body) {
  constexpr uint32_t batch = 8;
  for (uint32_t first = begin + threadIdx.x; first < end; first += batch * blockDim.x) {
    const auto index = [&](uint32_t nth) { return first + nth * blockDim.x; };
    std::array<decltype(load(first)), batch> loaded;
#pragma unroll
    for (uint32_t nth = 0; nth < batch; ++nth) loaded[nth] = load(index(nth) < end ? index(nth) : first);
#pragma unroll
    for (uint32_t nth = 0; nth < batch; ++nth) {
      if (index(nth) < end) body(index(nth), loaded[nth]);
    }
  }
}

/// NaN becomes minus infinity, infinity the largest float, and minus zero plain zero.
__device__ float sanitize(float logit) {
  return fminf(fmaxf(logit, -infinity), largest_float) + 0.0F;
}

__device__ bool is_allowed(const Samples& samples, const SampleTask& task, uint32_t token) {
  return task.mask.count == 0 || (task.mask.in(samples.upload)[token / 64] >> token % 64 & 1) != 0;
}

__global__ void __launch_bounds__(max_threads, 1) adjust_row(Samples samples) {
  const SampleTask task = samples.tasks[blockIdx.x];
  if (!task.adjusts_logits()) return;
  const uint32_t vocabulary = samples.logits.columns;
  float* logits = samples.adjusted[blockIdx.x];
  // Twice the token's count in the output, plus 1 if it is in the prompt.
  uint32_t* uses = samples.scratch[blockIdx.x];
  const auto load_masked = [&](uint32_t token) {
    const float logit = samples.logits[blockIdx.x][token];
    return is_allowed(samples, task, token) ? logit : -infinity;
  };
  for_own_loaded(0, vocabulary, load_masked, [&](uint32_t token, float logit) {
    logits[token] = logit;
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

  const auto load_uses = [&](uint32_t token) { return uses[token]; };
  for_own_loaded(0, vocabulary, load_uses, [&](uint32_t token, uint32_t used) {
    if (used == 0) return;
    float logit = logits[token];
    logit = logit > 0 ? logit / task.repetition_penalty : logit * task.repetition_penalty;
    const uint32_t in_output = used / 2;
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

struct Candidate {
  __device__ Rank rank() const {
    const uint32_t bits = __float_as_uint(logit);
    const uint32_t ordered = bits >> 31 != 0 ? ~bits : bits | 1U << 31;
    return Rank{ordered} << 32 | ~token;
  }

  uint32_t token;
  float logit;
};

/// A row of logits, on which all of a block's threads call each function together. A `Measure` gives each
/// `Candidate` an integer.
class Ranking {
 public:
  __device__ Ranking(const float* logits, uint32_t vocabulary, uint32_t* scratch)
      : logits_(logits), vocabulary_(vocabulary), list_(scratch) {
    scan(0, vocabulary_, [&](Candidate candidate) { own_best_ = Greater{}(own_best_, candidate.rank()); });
    best_ = at(token_of(reduce_block(own_best_, Greater{})));
  }

  __device__ uint32_t vocabulary() const { return vocabulary_; }
  __device__ Candidate best() const { return best_; }
  __device__ Candidate at(uint32_t token) const { return {token, sanitize(__ldg(logits_ + token))}; }

  /// `to_bits` is log2(e) over the temperature.
  __device__ uint64_t weight(Candidate candidate, float to_bits) const {
    const float relative = power_of_two((candidate.logit - best_.logit) * to_bits);
    return static_cast<uint64_t>(fmaxf(relative, 0) * full_weight);
  }

  /// Visits this thread's share of a range of tokens.
  template <class Body>
  __device__ void scan(uint32_t begin, uint32_t end, Body body) const {
    const auto load_logit = [&](uint32_t token) { return __ldg(logits_ + token); };
    for_own_loaded(begin, end, load_logit,
                   [&](uint32_t token, float logit) { body({token, sanitize(logit)}); });
  }

  template <class Measure>
  __device__ uint64_t sum(uint32_t begin, uint32_t end, Measure measure) const {
    uint64_t total = 0;
    scan(begin, end, [&](Candidate candidate) { total += measure(candidate); });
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
    scan(0, vocabulary_, [&](Candidate candidate) {
      if (candidate.rank() >= floor) append(end, candidate.token);
    });
    return select(end, goal, measure);
  }

  __device__ Rank cut_at_count(uint32_t count) {
    return cut(count, [](Candidate /*any*/) { return uint64_t{1}; });
  }

 private:
  /// Each thread keeps a list of tokens in the places that `for_own` visits.
  __device__ void append(uint32_t& end, uint32_t token) {
    list_[end] = token;
    end += blockDim.x;
  }

  /// The list is short, as a rule.
  template <class Body>
  __device__ void scan_list(uint32_t end, Body body) const {
    for_own(0, end, [&](uint32_t i) { body(at(list_[i])); });
  }

  /// `cut` among the listed tokens, by quickselect. The undecided ones rank between `low` and `high`.
  template <class Measure>
  __device__ Rank select(uint32_t end, uint64_t goal, Measure measure) {
    Rank low = 0;
    Rank high = ~Rank{0};
    while (true) {
      uint64_t lot = 0;
      uint32_t kept = threadIdx.x;
      scan_list(end, [&](Candidate candidate) {
        if (candidate.rank() <= low || candidate.rank() >= high) return;
        append(kept, candidate.token);
        const uint32_t hash = candidate.token * 0x9e3779b1;
        lot = Greater{}(lot, uint64_t{hash} << 32 | ~candidate.token);
      });
      end = kept;
      lot = reduce_block(lot, Greater{});
      if (lot == 0) return low;

      const Rank pivot = at(token_of(lot)).rank();
      uint64_t above = 0;
      scan_list(end,
                [&](Candidate candidate) { above += candidate.rank() >= pivot ? measure(candidate) : 0; });
      above = reduce_block(above, std::plus{});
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
  Candidate best_;
};

__device__ uint32_t draw_token(Ranking& ranking, const SampleTask& task) {
  const uint32_t vocabulary = ranking.vocabulary();
  const float to_bits = fminf(log2_e / task.temperature, largest_float);
  Rank min_rank = task.top_k > 0 && task.top_k < vocabulary ? ranking.cut_at_count(task.top_k) : 0;
  uint64_t min_weight = 0;
  const auto kept_weight = [&](Candidate candidate) {
    const uint64_t weight = ranking.weight(candidate, to_bits);
    return candidate.rank() >= min_rank && weight >= min_weight ? weight : 0;
  };
  if (task.top_p < 1) {
    const auto total = static_cast<double>(ranking.sum(0, vocabulary, kept_weight));
    min_rank = ranking.cut(static_cast<uint64_t>(fmaxf(task.top_p, 0) * total), kept_weight);
  }
  min_weight = static_cast<uint64_t>(fminf(task.min_p, 1) * full_weight);

  // The token at `draw` of the way through the weights, in order of id.
  const uint64_t total = ranking.sum(0, vocabulary, kept_weight);
  auto target = static_cast<uint64_t>(task.draw * static_cast<double>(total));
  if (target >= total) target = total - 1;
  uint32_t begin = 0;
  for (uint32_t end = vocabulary; end - begin > 1;) {
    const uint32_t middle = (begin + end) / 2;
    const uint64_t before = ranking.sum(begin, middle, kept_weight);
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
  const Candidate best = ranking.best();
  if (best.logit > -infinity) return task.temperature == 0 ? best.token : draw_token(ranking, task);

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
      ranking.sum(0, ranking.vocabulary(), [&](Candidate each) { return ranking.weight(each, log2_e); });
  const float log_total = logf(static_cast<float>(total) / full_weight);
  const auto scored = [&](Candidate candidate) {
    const auto [token, logit] = candidate;
    return Scored{token, logit == -infinity ? logit : logit - ranking.best().logit - log_total, logit};
  };

  Scored* results = samples.results + task.first_result;
  if (threadIdx.x == 0) results[0] = scored(ranking.at(chosen));
  if (task.top_logprobs == 0) return;
  const Rank min_rank = ranking.cut_at_count(task.top_logprobs);
  ranking.scan(0, ranking.vocabulary(), [&](Candidate candidate) {
    if (candidate.rank() >= min_rank) results[1 + atomicAdd(&reported, 1U)] = scored(candidate);
  });
}

__global__ void __launch_bounds__(max_threads, 1) choose_for_row(const __grid_constant__ Samples samples) {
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
