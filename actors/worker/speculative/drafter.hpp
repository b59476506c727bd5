#pragma once

#include <array>
#include <span>
#include <vector>

#include "schema/token.hpp"

namespace reprise {

/// An n-gram (prompt lookup) proposer for speculative decoding: it drafts what followed the sequence's latest
/// tokens the last time that they occurred, since agents copy what they have read. It learns acceptance rates
/// from every token, whether or not a draft was verified.
class Drafter {
 public:
  struct DraftToken {
    Token token = 0;
    /// That it is accepted, with all before it.
    double probability = 0;
  };

  /// What may follow `tokens`, which extend those of the last call. Empty if their last two are a new pair.
  std::vector<DraftToken> propose(std::span<const Token> tokens, uint32_t max_count);

 private:
  /// How often a match of some length has recently continued. It is smoothed by a prior.
  struct Record {
    double accepted = 0;
    double tries = 0;
  };

  static size_t record_of(uint32_t matched);
  double acceptance_rate(uint32_t matched) const;
  void begin(std::span<const Token> tokens);
  /// Takes in the last of `tokens`.
  void follow(std::span<const Token> tokens);
  /// Notes the last pair, and returns the end of the one before it that had the same hash, or 0.
  uint32_t note_pair(std::span<const Token> tokens);
  void find_match(std::span<const Token> tokens, uint32_t first_place);

  /// The end of the latest pair with each hash, and for each end that of the pair before it with that hash.
  std::vector<uint32_t> latest_;
  std::vector<uint32_t> earlier_;
  /// The `matched_` tokens before `source_` are the same as the sequence's last.
  uint32_t source_ = 0;
  uint32_t matched_ = 0;
  std::array<Record, 5> records_;
};

}  // namespace reprise
