#include "apps/bench/fleet_fit.hpp"

#include <array>
#include <bitset>
#include <cmath>
#include <numeric>
#include <optional>
#include <vector>

namespace reprise::bench {
namespace {

constexpr size_t terms = 4;
using Terms = std::array<double, terms>;

struct Fit {
  Terms costs{};
  double error = 1;
};

/// Each row holds a timing's amounts divided by its seconds, so its dot product with the right costs is 1.
/// This solves the normal equations for the chosen terms, and returns nothing if they are singular.
std::optional<Terms> least_squares(const std::vector<Terms>& rows, std::bitset<terms> chosen) {
  std::array<Terms, terms> products{};
  Terms costs{};
  for (size_t term = 0; term < terms; ++term) {
    if (!chosen[term]) {
      products[term][term] = 1;
      continue;
    }
    for (const Terms& row : rows) {
      costs[term] += row[term];
      for (size_t other = 0; other < terms; ++other) products[term][other] += row[term] * row[other];
    }
  }

  const std::array<Terms, terms> original = products;
  for (size_t pivot = 0; pivot < terms; ++pivot) {
    if (products[pivot][pivot] <= 1e-9 * original[pivot][pivot]) return std::nullopt;
    for (size_t term = 0; term < terms; ++term) {
      const double factor = term == pivot ? 0 : products[term][pivot] / products[pivot][pivot];
      costs[term] -= factor * costs[pivot];
      for (size_t other = 0; other < terms; ++other) products[term][other] -= factor * products[pivot][other];
    }
  }
  for (size_t term = 0; term < terms; ++term) costs[term] /= products[term][term];
  return costs;
}

/// Non-negative least squares, by trying every subset of the four terms.
Fit fit_rows(const std::vector<Terms>& rows) {
  Fit best;
  for (size_t chosen = 1; chosen < 1U << terms; ++chosen) {
    const auto costs = least_squares(rows, chosen);
    if (!costs || std::ranges::min(*costs) < 0) continue;
    double squares = 0;
    for (const Terms& row : rows)
      squares += std::pow(std::inner_product(row.begin(), row.end(), costs->begin(), -1.0), 2);
    const double error = std::sqrt(squares / static_cast<double>(rows.size()));
    if (error < best.error - 1e-9) best = {*costs, error};
  }
  return best;
}

}  // namespace

FitError fit_speeds(sim::FleetSpec& fleet, std::span<const PrefillTiming> prefills,
                    std::span<const DecodeTiming> decodes) {
  std::vector<Terms> rows;
  for (const auto& [cached, prompt, seconds] : prefills) {
    const double computed = prompt - cached;
    rows.push_back(
        {1 / seconds, computed / seconds, computed * (cached + prompt) / 2 / seconds, prompt / seconds});
  }
  // The costs that cached tokens have too are those of HTTP and the tokenizer.
  const Fit prefill = fit_rows(rows);
  fleet.gateway_ms = 1e3 * prefill.costs[0];
  fleet.gateway_token_us = 1e6 * prefill.costs[3];
  fleet.prompt_token_us = 1e6 * prefill.costs[1];
  fleet.prompt_attention_ns = 1e9 * prefill.costs[2];

  rows.clear();
  for (const auto& [sequences, context, seconds] : decodes)
    rows.push_back({1 / seconds, sequences / seconds, sequences * context / seconds});
  // The constant term is the time to read the weights. Prefill in the same step hides it, so it is a floor.
  const Fit decode = fit_rows(rows);
  fleet.step_ms = 0;
  fleet.least_step_ms = 1e3 * decode.costs[0];
  fleet.decode_token_us = 1e6 * decode.costs[1];
  fleet.decode_attention_ns = 1e9 * decode.costs[2];
  return {prefill.error, decode.error};
}

}  // namespace reprise::bench
