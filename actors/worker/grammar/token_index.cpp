#include "actors/worker/grammar/token_index.hpp"

#include <algorithm>

#include "actors/text/reply_text.hpp"
#include "schema/grammar.hpp"

namespace reprise {
namespace {

bool is_plain_text(std::string_view bytes) {
  const auto needs_escape = [](unsigned char byte) { return byte < ' ' || byte == '"' || byte == '\\'; };
  return bytes.size() <= Grammar::plain_characters && std::ranges::none_of(bytes, needs_escape) &&
         repair_utf8(bytes) == bytes;
}

}  // namespace

TokenTrie::TokenTrie(std::vector<std::pair<std::string_view, Token>> texts) {
  std::ranges::sort(texts);
  std::vector<size_t> path;
  const auto leave_below = [&](size_t depth) {
    for (; path.size() > depth; path.pop_back())
      nodes_[path.back()].next = static_cast<uint32_t>(nodes_.size());
  };
  std::string_view previous;
  for (const auto& [text, token] : texts) {
    leave_below(std::ranges::mismatch(previous, text).in1 - previous.begin());
    for (auto depth = static_cast<uint32_t>(path.size()); depth < text.size(); ++depth) {
      path.push_back(nodes_.size());
      nodes_.push_back({static_cast<uint8_t>(text[depth]), depth, 0, static_cast<uint32_t>(tokens_.size())});
    }
    tokens_.push_back(token);
    longest_bytes_ = std::max(longest_bytes_, text.size());
    previous = text;
  }
  leave_below(0);
  nodes_.push_back({.first_token = static_cast<uint32_t>(tokens_.size())});
}

TokenIndex::TokenIndex(std::shared_ptr<const Tokenizer> source, uint32_t engine_tokens)
    : tokenizer(std::move(source)), size(engine_tokens), plain(mask_words(engine_tokens)) {
  std::vector<std::pair<std::string_view, Token>> texts;
  std::vector<std::pair<std::string_view, Token>> not_plain_texts;
  for (Token token = 0; token < std::min(size, tokenizer->size()); ++token) {
    const std::string_view bytes = tokenizer->bytes(token);
    if (bytes.empty() || tokenizer->is_control(token)) continue;
    texts.emplace_back(bytes, token);
    is_plain_text(bytes) ? allow(plain, token) : not_plain_texts.push_back(texts.back());
  }
  all = TokenTrie(std::move(texts));
  not_plain = TokenTrie(std::move(not_plain_texts));
}

}  // namespace reprise
