#pragma once

#include <span>

#include "apps/workload/sweep.hpp"

namespace reprise::workload {

/// A report or a sweep, with the name of the policy or server that it is for.
template <class Outcome>
struct NamedResult {
  std::string name;
  Outcome result;
};

/// A whole page, with no script and nothing to fetch.
std::string as_html(std::span<const NamedResult<Report>> reports);
std::string as_html(std::span<const NamedResult<Sweep>> sweeps);

}  // namespace reprise::workload
