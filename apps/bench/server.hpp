#pragma once

#include "apps/bench/client.hpp"

namespace reprise::bench {

/// A server that has been probed for its model, its context and how it tokenizes our text.
struct Server {
  /// Lists the models, and makes two short calls. `context_tokens` may shorten the context, or give it if the
  /// server does not. Throws an `Error` that says what is wrong with the server or the flags.
  static Server probe(Endpoint endpoint, std::optional<uint32_t> context_tokens, const std::stop_token& stop);

  /// The longest call, in a workload's tokens, that fits the context once it is rendered as words.
  uint32_t max_call_tokens() const;

  Endpoint endpoint;
  uint32_t context_tokens = 0;
  /// What the chat template adds to one message.
  uint32_t template_tokens = 0;
  double tokens_per_word = 1;
};

/// The endpoint with the first model that it lists, if it names none.
Endpoint with_model(Endpoint endpoint, const std::stop_token& stop);

}  // namespace reprise::bench
