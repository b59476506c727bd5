#include "actors/text/tokenizer/bpe.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "actors/text/tokenizer/byte_alphabet.hpp"
#include "actors/text/tokenizer/settings.hpp"
#include "actors/text/tokenizer/tuning.hpp"
#include "actors/text/tokenizer/utf8.hpp"

namespace reprise::tokenizing {
namespace {

constexpr uint32_t no_symbol = ~uint32_t{0};

/// A merge is spelt `"left right"` or `["left", "right"]`.
std::pair<std::string_view, std::string_view> sides_of(const Json& merge) {
  if (merge.is(Json::Type::string)) {
    const std::string_view both = merge.as_string();
    const size_t space = both.find(' ');
    if (space != std::string_view::npos) return {both.substr(0, space), both.substr(space + 1)};
  } else if (const auto sides = merge.items(); sides.size() == 2) {
    return {sides[0].as_string(), sides[1].as_string()};
  }
  throw merge.invalid("must be a pair of tokens");
}

Token known_token(const Vocabulary& vocabulary, std::string_view spelling, const Json& place) {
  const Token token = vocabulary.find_spelling(spelling);
  if (token == no_token)
    throw place.invalid("needs " + in_quotes(spelling) + ", which is not in the vocabulary");
  return token;
}

}  // namespace

void Bpe::check_supported(const Json& model) {
  if (const auto type = model.find("type"); type && type->as_string() != "BPE") throw unsupported(*type);
  if (!model.find("merges")) throw model.invalid("has no merges, and only BPE is supported");
  if (const auto dropout = model.find("dropout"); dropout && dropout->as_number() != 0) {
    throw unsupported(*dropout);
  }
  for (const std::string_view name : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (const auto affix = model.find(name); affix && !affix->as_string().empty()) throw unsupported(*affix);
  }
}

Bpe::Bpe(const Json& model, std::span<const std::string_view> spellings, bool is_byte_level)
    : vocabulary_(spellings, is_byte_level),
      fuses_unknown_(flag(model, "fuse_unk")),
      ignores_merges_(flag(model, "ignore_merges")),
      merges_to_itself_(vocabulary_.size()) {
  const bool falls_back = flag(model, "byte_fallback") && !is_byte_level;
  for (size_t index = 0; index < 256; ++index) {
    const auto byte = static_cast<char>(index);
    single_bytes_[index] = vocabulary_.find({&byte, 1});
    fallback_bytes_[index] = falls_back ? vocabulary_.find(to_byte_token(byte)) : no_token;
  }
  const bool knows_all = !std::ranges::contains(is_byte_level ? single_bytes_ : fallback_bytes_, no_token);
  if (const auto unknown = model.find("unk_token"); unknown && !knows_all) {
    unknown_ = known_token(vocabulary_, unknown->as_string(), *unknown);
  }
  // A character that is unknown is dropped or fused, which makes neighbours of tokens that were apart.
  can_split_words_ = falls_back && knows_all && !ignores_merges_;
  read_merges(model.at("merges"));
}

void Bpe::read_merges(const Json& merges) {
  const std::vector<Json> items = merges.items();
  merges_ = MergeTable(items.size());
  std::string both;
  for (uint32_t rank = 0; const Json& item : items) {
    const auto [left, right] = sides_of(item);
    const Merge merge{.left = known_token(vocabulary_, left, item),
                      .right = known_token(vocabulary_, right, item),
                      .merged = known_token(vocabulary_, both.assign(left).append(right), item),
                      .rank = rank++};
    merges_.insert(merge);
    joined_.insert(vocabulary_.text(merge.left).back(), vocabulary_.text(merge.right).front());
    // A byte's token is not spelt as the byte, so `joined_` would miss its merges.
    if (from_byte_token(left) || from_byte_token(right)) can_split_words_ = false;
  }
}

void Bpe::encode(std::string_view word, Scratch& scratch, Tokens& tokens) const {
  size_t done = 0;
  for (size_t offset = 1; can_split_words_ && offset < word.size(); ++offset) {
    if (joined_.contains(word[offset - 1], word[offset]) || !starts_character(word[offset])) continue;
    encode_part(word.substr(done, offset - done), scratch, tokens);
    done = offset;
  }
  encode_part(word.substr(done), scratch, tokens);
}

void Bpe::encode_part(std::string_view text, Scratch& scratch, Tokens& tokens) const {
  const Token whole =
      text.size() == 1 ? single_bytes_[static_cast<uint8_t>(text[0])] : vocabulary_.find(text);
  if (whole != no_token && (ignores_merges_ || merges_to_itself_[whole].load(std::memory_order_relaxed))) {
    tokens.push_back(whole);
    return;
  }
  Scratch::CachedWord& cached =
      scratch.word_cache[std::hash<std::string_view>{}(text) % scratch.word_cache.size()];
  if (cached.text == text) {
    tokens.insert(tokens.end(), cached.tokens.begin(), cached.tokens.end());
    return;
  }

  const size_t first = tokens.size();
  append_unmerged(text, tokens);
  if (tokens.size() > first + 1) merge_tail(tokens, first, scratch);
  if (tokens.size() == first + 1 && tokens.back() == whole) {
    merges_to_itself_[whole].store(true, std::memory_order_relaxed);
  } else if (text.size() <= tuning::tokenizer_cached_word_bytes) {
    cached.text = text;
    cached.tokens.assign(tokens.begin() + static_cast<ptrdiff_t>(first), tokens.end());
  }
}

void Bpe::append_unmerged(std::string_view text, Tokens& tokens) const {
  const auto fallback = [&](char byte) { return fallback_bytes_[static_cast<uint8_t>(byte)]; };
  bool after_unknown = false;
  while (!text.empty()) {
    const std::string_view unit = vocabulary_.is_byte_level() ? text.substr(0, 1) : first_character(text);
    text.remove_prefix(unit.size());
    const Token token =
        unit.size() == 1 ? single_bytes_[static_cast<uint8_t>(unit[0])] : vocabulary_.find(unit);
    const bool is_unknown = token == no_token && std::ranges::contains(unit, no_token, fallback);
    if (token != no_token) {
      tokens.push_back(token);
    } else if (!is_unknown) {
      for (const char byte : unit) tokens.push_back(fallback(byte));
    } else if (unknown_ != no_token && !(fuses_unknown_ && after_unknown)) {
      tokens.push_back(unknown_);
    }
    after_unknown = is_unknown;
  }
}

/// Merges the tokens from `first` on: the lowest rank first, and of equals the leftmost.
void Bpe::merge_tail(Tokens& tokens, size_t first, Scratch& scratch) const {
  auto& symbols = scratch.symbols;
  auto& queue = scratch.queue;
  const auto count = static_cast<uint32_t>(tokens.size() - first);
  symbols.clear();
  for (uint32_t index = 0; index < count; ++index) {
    symbols.push_back({.token = tokens[first + index],
                       .previous = index == 0 ? no_symbol : index - 1,
                       .next = index + 1 == count ? no_symbol : index + 1});
  }

  const auto queue_merge = [&](uint32_t index) {
    Scratch::Symbol& symbol = symbols[index];
    const Merge merge =
        symbol.next == no_symbol ? Merge{} : merges_.find(symbol.token, symbols[symbol.next].token);
    symbol.merged = merge.merged;
    symbol.rank = merge.rank;
    if (merge.merged == no_token) return;
    queue.push_back(uint64_t{merge.rank} << 32 | index);
    std::ranges::push_heap(queue, std::greater{});
  };
  for (uint32_t index = 0; index < count; ++index) queue_merge(index);

  while (!queue.empty()) {
    std::ranges::pop_heap(queue, std::greater{});
    const auto index = static_cast<uint32_t>(queue.back());
    const auto rank = static_cast<uint32_t>(queue.back() >> 32);
    queue.pop_back();
    Scratch::Symbol& symbol = symbols[index];
    if (symbol.merged == no_token || symbol.rank != rank) continue;

    Scratch::Symbol& absorbed = symbols[symbol.next];
    absorbed.merged = no_token;
    symbol.token = symbol.merged;
    symbol.next = absorbed.next;
    if (symbol.next != no_symbol) symbols[symbol.next].previous = index;
    queue_merge(index);
    if (symbol.previous != no_symbol) queue_merge(symbol.previous);
  }

  tokens.resize(first);
  for (uint32_t index = 0; index != no_symbol; index = symbols[index].next)
    tokens.push_back(symbols[index].token);
}

}  // namespace reprise::tokenizing
