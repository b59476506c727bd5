#include "gpu/cpu/sampler.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "gpu/model/draw.hpp"

namespace reprise::cpu {
namespace {

constexpr float minus_infinity = -std::numeric_limits<float>::infinity();

/// A token with its logit or, later, its weight.
struct Candidate {
  float value;
  Token token;
};

constexpr auto likelier = [](const Candidate& left, const Candidate& right) {
  return left.value > right.value || (left.value == right.value && left.token < right.token);
};

/// The `count` likeliest tokens, in no order. Most tokens cost one comparison.
std::vector<Candidate> likeliest(std::span<const float> logits, size_t count) {
  std::vector<Candidate> heap;
  count = std::min(count, logits.size());
  if (count == 0) return heap;
  for (Token token = 0; token < count; ++token) heap.push_back({logits[token], token});
  std::ranges::make_heap(heap, likelier);
  for (auto token = static_cast<Token>(count); token < logits.size(); ++token) {
    if (logits[token] <= heap.front().value) continue;
    std::ranges::pop_heap(heap, likelier);
    heap.back() = {logits[token], token};
    std::ranges::push_heap(heap, likelier);
  }
  return heap;
}

void apply_penalties(const TokenBatch::Sample& sample, std::span<float> logits) {
  const Sampling& sampling = *sample.sampling;
  std::vector<bool> seen(logits.size());
  for (const auto tokens : {sample.prompt, sample.output}) {
    for (const Token token : tokens) {
      if (seen[token]) continue;
      seen[token] = true;
      float& logit = logits[token];
      logit = logit > 0 ? logit / sampling.repetition_penalty : logit * sampling.repetition_penalty;
    }
  }
  seen.assign(logits.size(), false);
  for (const Token token : sample.output) {
    logits[token] -= sampling.frequency_penalty + (seen[token] ? 0 : sampling.presence_penalty);
    seen[token] = true;
  }
}

void adjust_logits(const TokenBatch::Sample& sample, std::span<float> logits) {
  for (const auto& [token, bias] : sample.sampling->logit_bias) logits[token] += bias;
  if (sample.sampling->needs_history()) apply_penalties(sample, logits);
  if (sample.mask.empty()) return;
  for (Token token = 0; token < logits.size(); ++token) {
    if (!is_allowed(sample.mask, token)) logits[token] = minus_infinity;
  }
}

void keep_top_k(std::span<float> logits, size_t count) {
  const auto kept = likeliest(logits, count);
  std::ranges::fill(logits, minus_infinity);
  for (const auto& [logit, token] : kept) logits[token] = logit;
}

/// The least likely of the fewest likeliest candidates whose weights reach `mass`. It halves the candidates
/// by selection, in linear time on the whole.
Candidate last_of_nucleus(std::vector<Candidate> candidates, double mass) {
  std::span<Candidate> undecided(candidates);
  while (undecided.size() > 1) {
    const auto upper = undecided.first(undecided.size() / 2);
    std::ranges::nth_element(undecided, undecided.begin() + std::ssize(upper), likelier);
    double upper_mass = 0;
    for (const Candidate& candidate : upper) upper_mass += candidate.value;
    if (upper_mass >= mass) {
      undecided = upper;
    } else {
      mass -= upper_mass;
      undecided = undecided.subspan(upper.size());
    }
  }
  return undecided.front();
}

/// The tokens that top_p and min_p leave, in order of id. The likeliest has weight 1, and always stays.
std::vector<Candidate> truncate(const Sampling& sampling, std::span<const float> weights, float total) {
  // The tokens under this weight hold less than top_p cuts off, even all together.
  const float outside_nucleus = (1 - sampling.top_p) * total / static_cast<float>(weights.size());
  const float min_weight = std::min(std::max(sampling.min_p, outside_nucleus), 1.0F);
  std::vector<Candidate> candidates;
  for (Token token = 0; token < weights.size(); ++token) {
    if (weights[token] >= min_weight && weights[token] > 0) candidates.push_back({weights[token], token});
  }
  if (sampling.top_p < 1) {
    const Candidate last = last_of_nucleus(candidates, static_cast<double>(sampling.top_p) * total);
    std::erase_if(candidates, [&](const Candidate& candidate) { return likelier(last, candidate); });
  }
  return candidates;
}

/// The index of the item at `draw` of the way through their weights. Both sums are made in one order, so the
/// second passes the target, and at an item that has weight.
template <class Item>
size_t pick(std::span<const Item> items, double draw, auto weight_of) {
  double total = 0;
  for (const Item& item : items) total += weight_of(item);
  const double target = draw * total;
  size_t index = 0;
  double passed = weight_of(items[0]);
  while (passed <= target) passed += weight_of(items[++index]);
  return index;
}

Token choose(const Kernels& kernels, const TokenBatch::Sample& sample, std::span<float> logits) {
  const Sampling& sampling = *sample.sampling;
  adjust_logits(sample, logits);
  const float peak = kernels.sanitize_logits(logits);
  if (peak == minus_infinity) {
    for (Token token = 0; token < logits.size(); ++token) {
      if (is_allowed(sample.mask, token)) return token;
    }
    return 0;
  }
  if (sampling.temperature == 0) return static_cast<Token>(std::ranges::find(logits, peak) - logits.begin());

  if (sampling.top_k > 0 && sampling.top_k < logits.size()) keep_top_k(logits, sampling.top_k);
  const float total = kernels.exponentiate(logits, peak, sampling.temperature);
  const double draw = uniform_draw(sampling.seed, sample.position);
  if (sampling.top_p >= 1 && sampling.min_p <= 0) {
    return static_cast<Token>(pick<float>(logits, draw, [](float weight) { return weight; }));
  }
  const auto candidates = truncate(sampling, logits, total);
  return candidates[pick<Candidate>(candidates, draw, [](const Candidate& kept) { return kept.value; })]
      .token;
}

}  // namespace

SampledToken sample_token(const Kernels& kernels, const TokenBatch::Sample& sample, std::span<float> logits) {
  const auto top_logprobs = sample.sampling->top_logprobs;
  if (!top_logprobs) return {.token = choose(kernels, sample, logits)};

  const float peak = kernels.sanitize_logits(logits);
  std::vector<float> scratch(logits.begin(), logits.end());
  const float log_total = std::log(kernels.exponentiate(scratch, peak, 1));
  const auto logprob = [&](float logit) {
    return logit == minus_infinity ? logit : logit - peak - log_total;
  };

  std::ranges::copy(logits, scratch.begin());
  const Token chosen = choose(kernels, sample, scratch);
  SampledToken result{chosen, logprob(logits[chosen])};
  auto top = likeliest(logits, *top_logprobs);
  std::ranges::sort(top, likelier);
  for (const auto& [logit, token] : top) result.top.push_back({token, logprob(logit)});
  return result;
}

}  // namespace reprise::cpu
