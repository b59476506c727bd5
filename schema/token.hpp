#pragma once

#include <cstdint>
#include <vector>

namespace reprise {

/// An index into a model's vocabulary.
using Token = uint32_t;
using Tokens = std::vector<Token>;

}  // namespace reprise
