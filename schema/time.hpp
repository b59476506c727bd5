#pragma once

#include <chrono>

namespace reprise {

using Duration = std::chrono::nanoseconds;
using Seconds = std::chrono::duration<double>;

/// A reading of the runtime's clock, which is virtual in tests. Policies are handed one; they never ask.
using Time = std::chrono::steady_clock::time_point;
/// Wall-clock time, for what must mean the same on another node or after a restart.
using WallTime = std::chrono::system_clock::time_point;

}  // namespace reprise
