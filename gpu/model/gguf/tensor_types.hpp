#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "gpu/model/loaders/element_type.hpp"

namespace reprise {

/// The type that a GGUF file means by this number, if it is one that we read.
std::optional<ElementType> gguf_element_type(uint32_t number);
/// Its usual name, such as `Q4_K`, or else the number.
std::string gguf_type_name(uint32_t number);
/// The names of the types that we read, for a message.
std::string supported_gguf_types();

}  // namespace reprise
