#pragma once

#include <limits>
#include <map>
#include <optional>
#include <string>
#include <tuple>

#include "actors/text/grammar/grammar_builder.hpp"

namespace reprise::grammar {

/// An inclusive range of numbers.
struct NumberRange {
  static constexpr double unbounded = std::numeric_limits<double>::infinity();

  long double min = -unbounded;
  long double max = unbounded;

  auto operator<=>(const NumberRange&) const = default;
};

/// Builds rules for the JSON numbers in a range, with any number of digits and with or without an exponent.
/// Every notation is allowed, since masking one would push the model to a different number.
class JsonNumbers {
 public:
  explicit JsonNumbers(GrammarBuilder& builder) : builder_(builder) {}

  /// Unless it `is_plain`, it also matches forms such as 2.0 and 1.5e6.
  NodeId integer(NumberRange range, bool is_plain);
  NodeId real(NumberRange range) { return number(range, any_scale); }
  /// The integers in `range` that `step` divides, in plain digits. Nothing if that would take too many nodes.
  std::optional<NodeId> multiples(uint64_t step, NumberRange range);

 private:
  /// The numbers 0.D * 10^scale, whose digits D do not start with 0 and lie between two others.
  struct Band {
    int min_scale = 0;
    int max_scale = 0;
    std::string min_digits = "1";
    std::optional<std::string> max_digits;
  };

  /// The constraints on the digits that remain to be written.
  struct Digits {
    /// A digit that is left out counts as 0.
    std::string min;
    std::optional<std::string> max;
    /// The digits before the point, or -1 after it.
    int whole = 0;
    /// How many digits after the point may be other than 0, or `no_point`.
    int decimals = 0;
    NodeId next = end;

    auto operator<=>(const Digits&) const = default;
  };

  static constexpr int any_scale = 1 << 20;
  static constexpr int no_point = -1;

  /// The positive numbers from `min` to `max`.
  static std::vector<Band> bands(long double min, long double max);

  NodeId number(NumberRange range, int decimals);
  NodeId zero(int decimals);
  NodeId positive_multiples(uint32_t step);
  NodeId plain(long double min, long double max, int decimals);
  NodeId any_digits_in(const Band& band, int decimals);
  NodeId scientific(long double min, long double max, int decimals);
  NodeId integer_scientific(const Band& band, int scale);
  NodeId significand(const Band& band, int scale, int decimals, NodeId next);
  NodeId digits(const Digits& rest);
  NodeId exponent(int min, int max);
  /// From `min` to `max` digits that are at most `highest`. A `max` near `any_scale` means no limit.
  NodeId run_of(char highest, int min, int max, NodeId next);

  GrammarBuilder& builder_;
  std::map<std::pair<NumberRange, int>, NodeId> numbers_;
  std::map<std::tuple<long double, long double, int>, NodeId> scientific_;
  std::map<Digits, NodeId> digits_;
  std::map<std::pair<int, int>, NodeId> exponents_;
};

}  // namespace reprise::grammar
