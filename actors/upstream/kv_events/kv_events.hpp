#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "schema/token.hpp"

namespace reprise {

/// An engine's name for a block. It means nothing outside that engine's process.
using EngineHash = uint64_t;

/// Where an engine keeps a block. Each announces and removes its copies apart from the others.
enum class Medium : uint8_t { gpu, memory, disk, other };

/// One change to the cache of vLLM or SGLang, with the differences between their versions taken out.
struct KvEvent {
  enum class Kind : uint8_t { stored, removed, cleared };

  Kind kind = Kind::cleared;
  std::vector<EngineHash> hashes;
  Medium medium = Medium::gpu;
  /// The layers of a hybrid model that the blocks are for.
  std::optional<uint64_t> group;
  /// Those layers keep only a window of the tokens, or a recurrent state.
  bool is_windowed = false;

  // The rest is for a store.

  std::optional<EngineHash> parent;
  /// None, if the engine names only the hashes. More than the hashes cover, if it has skipped blocks.
  Tokens tokens;
  uint32_t block_tokens = 0;
  std::string lora_name;
  std::string cache_salt;
  /// The first block whose bytes depend on more than the fields above, such as an image.
  size_t first_opaque_block = std::numeric_limits<size_t>::max();
  /// vLLM announces and removes each copy of a block. SGLang has one copy, however often it is announced.
  bool counts_copies = false;
};

struct KvBatch {
  std::vector<KvEvent> events;
  /// How many events were left out. It is one if the payload is not a batch at all.
  uint64_t undecodable = 0;
};

/// Reads a batch in msgpack. It and its events may each be an array or a map. The memory taken is in
/// proportion to the payload's real size, whatever lengths it declares.
KvBatch decode_kv_batch(std::string_view payload);

}  // namespace reprise
