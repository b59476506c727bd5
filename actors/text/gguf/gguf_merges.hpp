#pragma once

#include <string_view>
#include <utility>
#include <vector>

#include "actors/text/gguf/gguf_vocabulary.hpp"

namespace reprise {

/// The two sides of each BPE merge, in the order of their ranks.
using SpeltMerges = std::vector<std::pair<std::string_view, std::string_view>>;

/// The merges that the file lists, but for those that take or make an added or control token.
SpeltMerges listed_merges(const GgufVocabulary& vocabulary);

/// SentencePiece lists no merges. It joins any two neighbours that spell a token, the best score first.
SpeltMerges merges_by_score(const GgufVocabulary& vocabulary);

}  // namespace reprise
