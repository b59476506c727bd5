#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

/// Tuning constants of the router.
namespace reprise::tuning {

/// The workers that a route's report shows beside the chosen one.
inline constexpr size_t route_alternatives = 3;
/// How many blocked jobs a router skips in a round, looking for one that can be dispatched.
inline constexpr size_t routing_lookahead_jobs = 64;
/// How long a flow's only waiting job may be delayed by the flow's fair-share debt.
inline constexpr std::chrono::seconds overdue_wait{30};
/// A call with no explicit class is `agent` if its flow has this many in flight already.
inline constexpr uint32_t max_interactive_calls = 3;
/// A tenant is overloading a router when its calls arrive far faster than they are served for this many
/// windows in a row.
inline constexpr std::chrono::seconds overload_window{2};
inline constexpr uint32_t overload_windows = 3;
/// How long an idle session keeps its place in the working set, after its first call and after later ones.
inline constexpr std::chrono::seconds first_idle_timeout{15};
inline constexpr std::chrono::minutes later_idle_timeout{2};
/// The longest that a call is held because the working set is full.
inline constexpr std::chrono::seconds max_session_hold{30};
/// How many idle flows a router remembers the device time of.
inline constexpr size_t remembered_flows = 16'384;
/// How many prefixes a router remembers for new workers, and the half-life of their hit counts.
inline constexpr size_t hot_prefixes = 64;
inline constexpr std::chrono::minutes hot_prefix_half_life{10};
inline constexpr std::chrono::milliseconds backlog_report_period{250};

}  // namespace reprise::tuning
