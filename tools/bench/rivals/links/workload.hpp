#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string_view>

#include "schema/error.hpp"
#include "schema/time.hpp"

namespace reprise::bench {

/// A pattern of messages. The sender keeps some bursts in flight, and sends another for each receipt.
struct Workload {
  uint64_t burst = 1;
  uint64_t bursts_in_flight = 1;
  size_t bulk_bytes = 0;

  static Workload named(std::string_view name) {
    if (name == "rate") return {.burst = 1024, .bursts_in_flight = 8};
    if (name == "round-trip") return {};
    if (name == "bulk") return {.bursts_in_flight = 2, .bulk_bytes = size_t{4} << 20};
    throw Error::invalid("there is no workload " + in_quotes(name));
  }
};

/// Times the notes that the receiver has confirmed, after a warm-up.
class RateMeter {
 public:
  RateMeter(const Workload& workload, Seconds span) : burst_(workload.burst), span_(span) {}

  /// Notes a second, once the span is over.
  std::optional<double> on_receipt(uint64_t notes) {
    confirmed_ += burst_;
    ensure(notes == confirmed_, "every note arrives");
    const Time now = std::chrono::steady_clock::now();
    if (now - created_ < span_ / 4 || notes_at_start_ == 0) {
      start_ = now;
      notes_at_start_ = notes;
    }
    if (now - start_ < span_) return std::nullopt;
    return static_cast<double>(notes - notes_at_start_) / Seconds(now - start_).count();
  }

 private:
  uint64_t burst_;
  Seconds span_;
  Time created_ = std::chrono::steady_clock::now();
  Time start_;
  uint64_t confirmed_ = 0;
  uint64_t notes_at_start_ = 0;
};

}  // namespace reprise::bench
