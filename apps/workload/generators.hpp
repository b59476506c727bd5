#pragma once

#include <array>
#include <string_view>

#include "apps/workload/workload.hpp"

namespace reprise::workload {

inline constexpr std::array<std::string_view, 5> generated_kinds{"agent", "bursty", "chat", "fanout",
                                                                 "shared_prefix"};

/// Generates a synthetic workload of one of those kinds, as docs/reference/simulator.md describes them.
Workload generate(std::string_view kind, uint64_t seed);

}  // namespace reprise::workload
