#pragma once

#include <cstdint>
#include <vector>

namespace reprise::grammar {

/// Numbers the strongly connected components of a directed graph, and gives each vertex's. No edge leads to a
/// higher number.
std::vector<uint32_t> components_of(const std::vector<std::vector<uint32_t>>& successors);

}  // namespace reprise::grammar
