#pragma once

#include <span>

#include "apps/workload/sweep.hpp"

namespace reprise::workload {

/// A report or a sweep, with the name of the policy or server that it is for.
template <class Finding>
struct Named {
  std::string name;
  Finding finding;
};

/// A whole page, with no script and nothing to fetch.
std::string as_html(std::span<const Named<Report>> reports);
std::string as_html(std::span<const Named<Sweep>> sweeps);

}  // namespace reprise::workload
