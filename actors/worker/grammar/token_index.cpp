#include "actors/worker/grammar/token_index.hpp"

#include <algorithm>

#include "schema/grammar.hpp"

namespace reprise {

TokenTrie::TokenTrie(std::vector<std::pair<std::string_view, Token>> texts) {
  std::ranges::sort(texts);
  std::vector<size_t> path;
  const auto leave_below = [&](size_t depth) {
    for (; path.size() > depth; path.pop_back()) {
      nodes_[path.back()].next = static_cast<uint32_t>(nodes_.size());
      if (path.size() > 1) summaries_[path[path.size() - 2]].merge(summaries_[path.back()]);
    }
  };
  std::string_view previous;
  for (const auto& [text, token] : texts) {
    leave_below(std::ranges::mismatch(previous, text).in1 - previous.begin());
    for (auto depth = static_cast<uint32_t>(path.size()); depth < text.size(); ++depth) {
      path.push_back(nodes_.size());
      nodes_.push_back({static_cast<uint8_t>(text[depth]), depth, 0, static_cast<uint32_t>(tokens_.size())});
    }
    summaries_.resize(nodes_.size());
    summaries_.back().merge(TextSummary(text));
    tokens_.push_back(token);
    longest_bytes_ = std::max(longest_bytes_, text.size());
    previous = text;
  }
  leave_below(0);
  nodes_.push_back({.first_token = static_cast<uint32_t>(tokens_.size())});
}

TokenIndex::TokenIndex(std::shared_ptr<const Tokenizer> source, uint32_t engine_tokens)
    : tokenizer(std::move(source)),
      size(engine_tokens),
      plain(mask_words(engine_tokens)),
      with_group(CharacterGroups().size(), plain),
      up_to_length(Grammar::plain_characters + 1, plain) {
  std::vector<std::pair<std::string_view, Token>> texts;
  std::vector<std::pair<std::string_view, Token>> not_plain_texts;
  for (Token token = 0; token < std::min(size, tokenizer->size()); ++token) {
    const std::string_view bytes = tokenizer->bytes(token);
    if (bytes.empty() || tokenizer->is_control(token)) continue;
    texts.emplace_back(bytes, token);
    const TextSummary summary(bytes);
    const bool is_plain = CharacterRun{plain_text()}.decides(summary);
    is_plain ? allow(plain, token) : not_plain_texts.push_back(texts.back());
    for (size_t group = 0; group < with_group.size(); ++group) {
      if (summary.groups[group]) allow(with_group[group], token);
    }
    for (size_t length = summary.characters; length < up_to_length.size(); ++length)
      allow(up_to_length[length], token);
  }
  all = TokenTrie(std::move(texts));
  not_plain = TokenTrie(std::move(not_plain_texts));
}

TokenMask TokenIndex::made_of(const CharacterGroups& groups) const {
  TokenMask mask = up_to_length.back();
  for (size_t group = 0; group < with_group.size(); ++group) {
    if (groups[group]) continue;
    std::ranges::transform(mask, with_group[group], mask.begin(),
                           [](uint64_t kept, uint64_t dropped) { return kept & ~dropped; });
  }
  return mask;
}

}  // namespace reprise
