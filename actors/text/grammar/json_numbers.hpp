#pragma once

#include <limits>
#include <map>
#include <optional>
#include <string>
#include <tuple>

#include "actors/text/grammar/grammar_builder.hpp"

namespace reprise::grammar {

/// Both ends belong to it.
struct NumberRange {
  static constexpr double unbounded = std::numeric_limits<double>::infinity();

  long double least = -unbounded;
  long double most = unbounded;

  auto operator<=>(const NumberRange&) const = default;
};

/// Rules for the JSON numbers in a range, with any number of digits and with or without an exponent. A mask
/// that ruled out a way to spell a number would leave the model with another number.
class JsonNumbers {
 public:
  explicit JsonNumbers(Builder& builder) : builder_(builder) {}

  /// It may be spelt as 2.0 or 1.5e6 too.
  Node integer(NumberRange range);
  Node real(NumberRange range) { return number(range, any_scale); }

 private:
  /// The numbers 0.D * 10^scale, whose digits D do not start with 0 and lie between two others.
  struct Band {
    int least_scale = 0;
    int most_scale = 0;
    std::string least_digits = "1";
    std::optional<std::string> most_digits;
  };

  /// What may yet be written of such digits.
  struct Digits {
    /// A digit that is left out counts as 0.
    std::string least;
    std::optional<std::string> most;
    /// The digits before the point, or -1 after it.
    int whole = 0;
    /// How many digits after the point may be other than 0, or `no_point`.
    int decimals = 0;
    Node next = end;

    auto operator<=>(const Digits&) const = default;
  };

  static constexpr int any_scale = 1 << 20;
  static constexpr int no_point = -1;

  /// The numbers above 0 from `least` to `most`.
  static std::vector<Band> bands(long double least, long double most);

  Node number(NumberRange range, int decimals);
  Node zero(int decimals);
  Node plain(long double least, long double most, int decimals);
  Node any_digits_in(const Band& band, int decimals);
  Node scientific(long double least, long double most, int decimals);
  Node whole_scientific(const Band& band, int scale);
  Node significand(const Band& band, int scale, int decimals, Node next);
  Node digits(const Digits& rest);
  Node exponent(int least, int most);
  /// From `least` to `most` digits that are at most `highest`. There is no maximum near `any_scale`.
  Node run_of(char highest, int least, int most, Node next);

  Builder& builder_;
  std::map<std::pair<NumberRange, int>, Node> numbers_;
  std::map<std::tuple<long double, long double, int>, Node> scientific_;
  std::map<Digits, Node> digits_;
  std::map<std::pair<int, int>, Node> exponents_;
};

}  // namespace reprise::grammar
