#pragma once

#include <algorithm>

#include "apps/sim/faults/script.hpp"
#include "gpu/timed/hash_model.hpp"

namespace reprise::sim::faults {

inline Answer reference_answer(const TimedOptions& engine, const Call& call, uint32_t choice) {
  const Generation& generation = call.generation;
  Sampling sampling = generation.sampling;
  if (choice > 0) sampling.seed = stable_hash(choice, sampling.seed);
  Slice slice{.tokens = std::get<Tokens>(call.prompt),
              .samples = 1,
              .sampling = std::make_shared<const Sampling>(std::move(sampling))};
  for (uint32_t page = 0; page < engine.kv_tokens / engine.block_tokens; ++page)
    slice.pages.push_back(Page{page});

  HashModel model(engine);
  HashModel::Context context;
  std::vector<SampledToken> sampled;
  Answer answer;
  while (answer.tokens < generation.max_tokens) {
    model.run(slice, context, sampled);
    ++answer.tokens;
    const std::string character(1, static_cast<char>(sampled.back().token));
    if (std::ranges::contains(generation.stop, character)) {
      answer.finish = Finish::stop;
      break;
    }
    answer.text += character;
    slice.position += static_cast<uint32_t>(slice.tokens.size());
    slice.tokens = {sampled.back().token};
  }
  return answer;
}

/// The expected output of a call whose prompt is tokens, from the model alone, with no actor, batch or cache.
inline std::vector<Answer> reference_answers(const TimedOptions& engine, const Call& call) {
  std::vector<Answer> answers;
  answers.reserve(call.generation.choices);
  for (uint32_t choice = 0; choice < call.generation.choices; ++choice)
    answers.push_back(reference_answer(engine, call, choice));
  return answers;
}

}  // namespace reprise::sim::faults
