#include "gpu/cuda/sampler.hpp"

#include <algorithm>
#include <map>

#include "gpu/model/draw.hpp"
#include "schema/limits.hpp"

namespace reprise::cuda {
namespace {

std::vector<Bias> summed_by_token(const std::vector<LogitBias>& biases) {
  std::map<Token, float> sums;
  for (const auto& [token, bias] : biases) sums[token] += bias;
  std::vector<Bias> summed;
  summed.reserve(sums.size());
  for (const auto& [token, bias] : sums) summed.push_back({token, bias});
  return summed;
}

uint32_t likeliest_count(const SampleTask& task) {
  return task.top_logprobs == none ? 0 : task.top_logprobs;
}

SampledToken token_from(const SampleTask& task, Scored* results) {
  Scored* own = results + task.first_result;
  const std::span likeliest(own + 1, likeliest_count(task));
  std::ranges::sort(likeliest, {}, [](const Scored& top) { return std::pair(-top.logit, top.token); });
  SampledToken sampled{own->token, own->logprob};
  for (const Scored& top : likeliest) sampled.top.push_back({top.token, top.logprob});
  return sampled;
}

}  // namespace

Sampler::Sampler(const Stream& stream, uint32_t max_samples, uint32_t vocabulary_size)
    : stream_(stream),
      vocabulary_size_(vocabulary_size),
      adjusted_(stream, max_samples, vocabulary_size, Precision::full),
      scratch_(stream, max_samples, vocabulary_size, Precision::full),
      results_(Place::pinned_host, sizeof(Scored) * max_samples * (1 + limits::top_logprobs)) {}

void Sampler::plan(std::span<const TokenBatch::Sample> samples, Upload& upload) {
  tasks_.clear();
  uint32_t results = 0;
  for (const TokenBatch::Sample& sample : samples) {
    const Sampling& sampling = *sample.sampling;
    tasks_.push_back({
        .biases = upload.add(summed_by_token(sampling.logit_bias)),
        .prompt = upload.add(sampling.repetition_penalty != 1 ? sample.prompt : std::span<const Token>()),
        .output = upload.add(sample.output),
        .mask = upload.add(sample.mask),
        .repetition_penalty = sampling.repetition_penalty,
        .frequency_penalty = sampling.frequency_penalty,
        .presence_penalty = sampling.presence_penalty,
        .temperature = sampling.temperature,
        .top_k = sampling.top_k,
        .top_p = sampling.top_p,
        .min_p = sampling.min_p,
        .draw = uniform_draw(sampling.seed, sample.position),
        .top_logprobs = sampling.top_logprobs ? std::min(*sampling.top_logprobs, vocabulary_size_) : none,
        .first_result = results,
    });
    results += 1 + likeliest_count(tasks_.back());
  }
  uploaded_tasks_ = upload.add(tasks_);

  if (results * sizeof(Scored) > results_.bytes())
    results_ = Buffer(Place::pinned_host, results * sizeof(Scored));
}

std::vector<SampledToken> Sampler::sample(const Upload& upload, const Activations& logits) {
  const uint32_t count = uploaded_tasks_.count;
  const Samples samples{upload.on_device(),
                        uploaded_tasks_.in(upload.on_device()),
                        logits.first<float>(count),
                        adjusted_.first<float>(count),
                        scratch_.first<uint32_t>(count),
                        results_.as<Scored>()};
  if (std::ranges::any_of(tasks_, &SampleTask::adjusts_logits)) adjust_logits(stream_.handle(), samples);
  choose_tokens(stream_.handle(), samples);
  stream_.finish();

  std::vector<SampledToken> tokens;
  tokens.reserve(count);
  for (const SampleTask& task : tasks_) tokens.push_back(token_from(task, results_.as<Scored>()));
  return tokens;
}

}  // namespace reprise::cuda
