#pragma once

#include <string>

#include "actors/text/gguf/gguf_vocabulary.hpp"

namespace reprise {

/// The `tokenizer.json` that a GGUF file was converted from. The file has the tokens and merges, and only a
/// name for the other stages. Throws an `Error` if that name is unknown.
std::string tokenizer_json_of(const GgufVocabulary& vocabulary);

}  // namespace reprise
