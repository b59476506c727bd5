#pragma once

#include <optional>
#include <span>

#include "schema/ids.hpp"

namespace reprise {

/// A sequence on a worker, and its share of the worker's slots or of its pages, whichever is more.
struct Occupant {
  Flow flow;
  double share = 0;
};

/// Both take occupants oldest first, and give the index of the youngest in the flow that holds most for its
/// weight, in the class that does, in the tenant that does.
size_t heaviest_occupant(std::span<const Occupant> occupants);

/// Nothing unless that tenant, class or flow holds over twice what the newcomer's would. So the one that gave
/// way cannot push back in, and a newcomer gains no more than its share.
std::optional<size_t> who_gives_way(const Occupant& newcomer, std::span<const Occupant> occupants);

}  // namespace reprise
