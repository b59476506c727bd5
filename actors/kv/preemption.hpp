#pragma once

#include <optional>
#include <span>

#include "schema/ids.hpp"

namespace reprise {

/// A running sequence, and its share of the worker's slots or of its pages, whichever is more.
struct SequenceUsage {
  Flow flow;
  double share = 0;
};

/// The sequence to preempt when the pool runs out: the youngest in the flow that holds most for its weight,
/// within the class and tenant that do. Both functions take the sequences oldest first, and return an index.
size_t heaviest_sequence(std::span<const SequenceUsage> usages);

/// The sequence that `incoming` may preempt, if any. Any class may preempt a tenant that has several
/// sequences and holds more than the incoming tenant would. An interactive request may also preempt a tenant,
/// class or flow that holds twice that, or another tenant's lower class if its own tenant runs nothing here.
/// The victim cannot preempt it back.
std::optional<size_t> choose_preemption_victim(const SequenceUsage& incoming,
                                               std::span<const SequenceUsage> usages);

}  // namespace reprise
