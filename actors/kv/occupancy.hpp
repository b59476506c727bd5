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

/// Nothing unless the newcomer is owed the room. Any class takes it from a tenant that has several sequences
/// and holds more than the newcomer's would. An interactive one also takes it from a tenant, class or flow
/// that holds twice that, and from another tenant's lower class if its own has nothing here. The loser cannot
/// push back in.
std::optional<size_t> who_gives_way(const Occupant& newcomer, std::span<const Occupant> occupants);

}  // namespace reprise
