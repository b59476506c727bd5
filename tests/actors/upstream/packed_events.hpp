#pragma once

#include "schema/block_key.hpp"
#include "tests/actors/upstream/pack.hpp"

namespace reprise {

using Hashes = std::vector<int>;

inline Pack stored_event(const Hashes& hashes, const Pack& parent, const Tokens& tokens,
                         PackFields more = {}) {
  more.insert(more.end(), {{"type", "BlockStored"},
                           {"block_hashes", hashes},
                           {"parent_block_hash", parent},
                           {"token_ids", tokens},
                           {"block_size", tokens.size() / hashes.size()}});
  return pack_map(more);
}

inline Pack removed_event(const Hashes& hashes, PackFields more = {}) {
  more.insert(more.end(), {{"type", "BlockRemoved"}, {"block_hashes", hashes}});
  return pack_map(more);
}

inline std::vector<BlockKey> keys_of_tokens(const Tokens& tokens, const char* lora = "",
                                            const char* salt = "", uint32_t block_tokens = 2) {
  std::vector<BlockKey> keys;
  extend_keys(keys, root_key(lora, salt), tokens, block_tokens);
  return keys;
}

}  // namespace reprise
