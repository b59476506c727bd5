#pragma once

#include <memory>
#include <string>

#include "actors/text/text_model.hpp"
#include "gpu/model/gguf/gguf_header.hpp"

namespace reprise {

/// A model's tokenizer, chat templates and defaults, from the header of its first GGUF file. Throws an
/// `Error` that names the file and the key at fault.
std::shared_ptr<const TextModel> text_model_from_gguf(std::string name, const GgufHeader& header,
                                                      uint32_t context_tokens);

}  // namespace reprise
