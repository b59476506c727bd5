#include "actors/worker/pace.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace reprise {
namespace {

enum Term : size_t { step, token, prompt_attention, decode_attention };

}  // namespace

void Pace::Work::add(uint32_t position, uint32_t tokens) {
  amounts[token] += tokens;
  amounts[tokens == 1 ? decode_attention : prompt_attention] += tokens * (position + tokens / 2.0);
}

void Pace::record(const Work& work, Duration elapsed) {
  ++steps_;
  double elapsed_s = Seconds(elapsed).count();
  if (elapsed_s <= 0) return;
  // A step that was held up, by a page fault or a busy core, says little about the next.
  constexpr uint64_t settling_steps = 32;
  constexpr double worst_surprise = 3;
  const double predicted_s = std::inner_product(terms_.begin(), terms_.end(), work.amounts.begin(), 0.0);
  if (steps_ > settling_steps) elapsed_s = std::min(elapsed_s, worst_surprise * predicted_s);

  // Steps count by their length, so a long run of decoding does not wipe out what prompts have shown.
  constexpr double memory_s = 30;
  const double kept = std::exp(-elapsed_s / memory_s);
  for (size_t row = 0; row < terms_.size(); ++row) {
    targets_[row] = kept * targets_[row] + work.amounts[row];
    for (size_t column = 0; column < terms_.size(); ++column) {
      products_[row][column] =
          kept * products_[row][column] + work.amounts[row] * work.amounts[column] / elapsed_s;
    }
  }

  // Coordinate descent from the last answer. What the steps so far cannot tell apart goes to the tokens.
  constexpr int sweeps = 64;
  for (int sweep = 0; sweep < sweeps; ++sweep) {
    for (const Term term : {token, step, prompt_attention, decode_attention}) {
      const Terms& row = products_[term];
      if (row[term] == 0) continue;
      const double residual =
          targets_[term] - std::inner_product(row.begin(), row.end(), terms_.begin(), 0.0);
      terms_[term] = std::max(terms_[term] + residual / row[term], 0.0);
    }
  }
  constexpr double least_token_s = 1e-8;
  cost_ = {terms_[step], std::max(terms_[token], least_token_s), terms_[prompt_attention],
           terms_[decode_attention]};
}

}  // namespace reprise
