#include "actors/text/gguf/gguf_merges.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <tuple>
#include <unordered_set>

#include "actors/text/tokenizer/byte_alphabet.hpp"
#include "actors/text/tokenizer/utf8.hpp"
#include "schema/limits.hpp"

namespace reprise {
namespace {

std::unordered_set<std::string_view> spellings_of_kinds(const GgufVocabulary& vocabulary,
                                                        std::initializer_list<GgufVocabulary::Kind> kinds) {
  std::unordered_set<std::string_view> spellings;
  for (const auto& [spelling, kind] : vocabulary.entries()) {
    if (std::ranges::contains(kinds, kind)) spellings.insert(spelling);
  }
  return spellings;
}

struct ScoredToken {
  std::string_view spelling;
  double score = 0;
};

std::vector<ScoredToken> scored_tokens(const GgufVocabulary& vocabulary) {
  const auto& entries = vocabulary.entries();
  const GgufValue list = vocabulary.header().at("tokenizer.ggml.scores");
  const std::vector<GgufValue> scores = list.items();
  if (scores.size() != entries.size())
    throw list.invalid(fmt::format("has {} items for {} tokens", scores.size(), entries.size()));

  std::vector<ScoredToken> tokens;
  for (Token id = 0; id < entries.size(); ++id) {
    const auto [spelling, kind] = entries[id];
    // No merge makes a byte's token, and no space is left in the text.
    if (kind != GgufVocabulary::Kind::ordinary || tokenizing::from_byte_token(spelling) ||
        spelling.contains(' '))
      continue;
    if (spelling.size() > limits::sentencepiece_token_bytes) {
      throw vocabulary.header().invalid(
          fmt::format("token {} is longer than {} bytes", id, limits::sentencepiece_token_bytes));
    }
    tokens.push_back({spelling, scores[id].as_number()});
  }
  // A converter that had only tokenizer.json gives all tokens one score. Their ids follow the merges.
  if (std::ranges::adjacent_find(tokens, std::not_equal_to(), &ScoredToken::score) == tokens.end()) {
    for (double score = 0; ScoredToken& token : tokens) token.score = score--;
  }
  return tokens;
}

}  // namespace

SpeltMerges listed_merges(const GgufVocabulary& vocabulary) {
  const auto literal =
      spellings_of_kinds(vocabulary, {GgufVocabulary::Kind::added, GgufVocabulary::Kind::control});
  SpeltMerges merges;
  std::string merged;
  for (const GgufValue& item : vocabulary.header().at("tokenizer.ggml.merges").items()) {
    const std::string_view both = item.as_string();
    const size_t space = both.find(' ');
    if (space == std::string_view::npos || tokenizing::valid_utf8_bytes(both) < both.size())
      throw item.invalid("must be two tokens with a space between them");
    const std::string_view left = both.substr(0, space);
    const std::string_view right = both.substr(space + 1);
    merged.assign(left).append(right);
    if (!literal.contains(left) && !literal.contains(right) && !literal.contains(merged))
      merges.emplace_back(left, right);
  }
  return merges;
}

SpeltMerges merges_by_score(const GgufVocabulary& vocabulary) {
  struct ScoredMerge {
    double score;
    std::string_view left;
    std::string_view right;
  };

  const auto ordinary = spellings_of_kinds(vocabulary, {GgufVocabulary::Kind::ordinary});
  std::vector<ScoredMerge> scored;
  // A token may make hundreds of merges. They get the room that a header would have to list them.
  size_t listed_bytes = 0;
  for (const auto& [spelling, score] : scored_tokens(vocabulary)) {
    for (size_t cut = 1; cut < spelling.size(); ++cut) {
      const ScoredMerge merge{score, spelling.substr(0, cut), spelling.substr(cut)};
      if (!ordinary.contains(merge.left) || !ordinary.contains(merge.right)) continue;
      scored.push_back(merge);
      listed_bytes += spelling.size();
      if (scored.size() > limits::gguf_array_items || listed_bytes > limits::gguf_header_bytes)
        throw vocabulary.header().invalid("the tokens make more merges than a header could list");
    }
  }
  // Runs of spaces share a score. With the longest sides first they grow from the left, as in SentencePiece.
  std::ranges::stable_sort(scored, std::greater(), [](const ScoredMerge& merge) {
    return std::tuple(merge.score, merge.left.size(), merge.right.size());
  });

  SpeltMerges merges;
  for (const ScoredMerge& merge : scored) merges.emplace_back(merge.left, merge.right);
  return merges;
}

}  // namespace reprise
