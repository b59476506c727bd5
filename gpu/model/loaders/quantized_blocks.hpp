#pragma once

#include <cstddef>
#include <span>

#include "gpu/model/loaders/quantization.hpp"

namespace reprise {

/// Takes apart the blocks of one stored row. Scales that are another tensor are left as they were.
void split_blocks(ElementType type, std::span<const std::byte> stored, QuantizedRow& row);

}  // namespace reprise
