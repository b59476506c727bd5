#include "actors/worker/speculative/drafter.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "actors/worker/tuning.hpp"

namespace reprise {

std::vector<Drafter::DraftToken> Drafter::propose(std::span<const Token> tokens, uint32_t max_count) {
  if (latest_.empty()) begin(tokens);
  while (earlier_.size() <= tokens.size()) follow(tokens.first(earlier_.size()));

  std::vector<DraftToken> draft;
  double probability = 1;
  for (uint32_t ahead = 0; matched_ > 0 && ahead < max_count; ++ahead) {
    probability *= acceptance_rate(matched_ + ahead);
    // A match that runs into the draft itself is a repetition.
    const size_t place = source_ + ahead;
    draft.push_back(
        {place < tokens.size() ? tokens[place] : draft[place - tokens.size()].token, probability});
  }
  return draft;
}

/// For 2 tokens, up to 4, 8 and 16, and more.
size_t Drafter::record_of(uint32_t matched) {
  return std::min<size_t>(std::bit_width(matched - 1), std::tuple_size_v<decltype(records_)>) - 1;
}

double Drafter::acceptance_rate(uint32_t matched) const {
  constexpr std::array prior_rates{0.25, 0.5, 0.7, 0.85, 0.92};
  constexpr double prior_tries = 3;
  const size_t index = record_of(matched);
  const Record& record = records_.at(index);
  return (record.accepted + prior_tries * prior_rates.at(index)) / (record.tries + prior_tries);
}

void Drafter::begin(std::span<const Token> tokens) {
  latest_.resize(std::bit_ceil(std::clamp<size_t>(tokens.size(), 1 << 10, 1 << 16)));
  earlier_.reserve(tokens.size() + 1);
  while (earlier_.size() <= tokens.size()) earlier_.push_back(note_pair(tokens.first(earlier_.size())));
  find_match(tokens, earlier_.back());
}

void Drafter::follow(std::span<const Token> tokens) {
  earlier_.push_back(note_pair(tokens));
  const bool continues = matched_ > 0 && tokens[source_] == tokens.back();
  if (matched_ > 0) {
    constexpr double kept = 0.97;
    Record& record = records_.at(record_of(matched_));
    record = {kept * record.accepted + (continues ? 1 : 0), kept * record.tries + 1};
  }
  if (!continues) return find_match(tokens, earlier_.back());
  ++source_;
  ++matched_;
}

uint32_t Drafter::note_pair(std::span<const Token> tokens) {
  if (tokens.size() < 2) return 0;
  constexpr uint64_t odd = 0x9E37'79B9'7F4A'7C15;
  const uint64_t hash = (uint64_t{tokens[tokens.size() - 2]} << 22 ^ tokens.back()) * odd >> 40;
  return std::exchange(latest_[hash & (latest_.size() - 1)], static_cast<uint32_t>(tokens.size()));
}

/// The longest, and of those the latest.
void Drafter::find_match(std::span<const Token> tokens, uint32_t first_place) {
  matched_ = 0;
  uint32_t place = first_place;
  for (size_t tried = 0; place > 0 && tried < tuning::draft_match_candidates;
       ++tried, place = earlier_[place]) {
    const uint32_t max_count = std::min(place, tuning::draft_match_tokens);
    uint32_t same = 0;
    while (same < max_count && tokens[place - 1 - same] == tokens[tokens.size() - 1 - same]) ++same;
    if (same < 2 || same <= matched_) continue;
    source_ = place;
    matched_ = same;
  }
}

}  // namespace reprise
