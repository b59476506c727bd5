#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "schema/token.hpp"

namespace reprise {

struct LogitBias {
  Token token = 0;
  float bias = 0;
};

/// How the next token is chosen from the logits. The fields apply in the order in which they stand.
struct Sampling {
  std::vector<LogitBias> logit_bias;
  /// Divides positive logits and multiplies negative ones, for tokens in the prompt or the output.
  float repetition_penalty = 1;
  /// Subtracted once for each time that a token stands in the output.
  float frequency_penalty = 0;
  /// Subtracted if a token stands in the output at all.
  float presence_penalty = 0;
  /// 0 takes the likeliest token, the lowest id among equals.
  float temperature = 1;
  /// 0 keeps all.
  uint32_t top_k = 0;
  float top_p = 1;
  float min_p = 0;
  /// The draw depends on this and on the token's position, and on nothing else.
  uint64_t seed = 0;
  /// If set, the chosen token's log-probability is reported, with this many likeliest tokens. They are the
  /// model's own, before any of the above.
  std::optional<uint32_t> top_logprobs;

  bool needs_history() const {
    return repetition_penalty != 1 || frequency_penalty != 0 || presence_penalty != 0;
  }
};

struct Logprob {
  Token token = 0;
  float logprob = 0;

  bool operator==(const Logprob&) const = default;
};

/// A generated token. `logprob` and `top` are filled only where `Sampling::top_logprobs` asks.
struct SampledToken {
  Token token = 0;
  float logprob = 0;
  /// Likeliest first.
  std::vector<Logprob> top;

  bool operator==(const SampledToken&) const = default;
};

}  // namespace reprise
