#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

/// Tuning constants of the router.
namespace reprise::tuning {

/// The workers that a route's report shows beside the chosen one.
inline constexpr size_t route_rivals = 3;
/// How many jobs that must wait a router looks past, for one that can go.
inline constexpr size_t routing_lookahead_jobs = 64;
/// How long a flow's only waiting job may be put off for what the flow has had.
inline constexpr std::chrono::seconds overdue_wait{30};
/// A call whose class nobody named is `agent` if its flow has this many in flight already.
inline constexpr uint32_t calls_of_one_person = 3;
/// A tenant is overloading a router when its calls come far faster than they go in so many spans in a row.
inline constexpr std::chrono::seconds overload_span{2};
inline constexpr uint32_t overload_spans = 3;
/// How long a paused session keeps its place in the working set, after its first call and after later ones.
inline constexpr std::chrono::seconds first_pause{15};
inline constexpr std::chrono::minutes later_pause{2};
/// The longest that a call is held back for want of room in the working set.
inline constexpr std::chrono::seconds session_hold{30};
/// The flows with no call in flight whose service a router remembers.
inline constexpr size_t remembered_programs = 16'384;
/// The prefixes that a router remembers for new workers, and how soon their heat halves.
inline constexpr size_t hot_prefixes = 64;
inline constexpr std::chrono::minutes heat_half_life{10};
inline constexpr std::chrono::milliseconds backlog_report_period{250};

}  // namespace reprise::tuning
