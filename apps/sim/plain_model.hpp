#pragma once

#include <memory>

#include "actors/text/text_model.hpp"

/// The text side of the model that simulated workers serve: a token for each byte, and ChatML.
namespace reprise::sim::plain_model {

inline constexpr const char* name = "simulated";
/// Replies use only these tokens, so that each one decodes to a whole character.
inline constexpr uint32_t ascii_tokens = 128;
inline constexpr uint32_t vocabulary_size = 258;

std::shared_ptr<const TextModel> make(uint32_t context_tokens, uint32_t block_tokens);

}  // namespace reprise::sim::plain_model
