#include "actors/upstream/kv_events/kv_events.hpp"

#include <msgpack/null_visitor.hpp>
#include <msgpack/object.hpp>
#include <msgpack/unpack.hpp>

#include <algorithm>
#include <array>
#include <span>

#include "schema/ids.hpp"
#include "schema/limits.hpp"

namespace reprise {
namespace {

using Packed = msgpack::object;
using PackedType = msgpack::type::object_type;

/// Checks a payload's size and depth before it is unpacked, since the unpacker allocates for any declared
/// length.
class PackedSizeChecker : public msgpack::null_visitor {
 public:
  // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): how msgpack's visitors are written
  bool start_array(uint32_t values) { return enter(values); }
  bool start_map(uint32_t pairs) { return enter(size_t{2} * pairs); }
  bool end_array() { return leave(); }
  bool end_map() { return leave(); }
  // NOLINTEND(bugprone-derived-method-shadowing-base-method)

 private:
  bool enter(size_t values) {
    values_ += values;
    return ++depth_ <= limits::kv_batch_depth && values_ <= limits::kv_batch_values;
  }

  bool leave() {
    --depth_;
    return true;
  }

  size_t values_ = 0;
  size_t depth_ = 0;
};

// These throw `msgpack::type_error` for a value of another type.

void expect_packed(bool is_as_expected) {
  if (!is_as_expected) throw msgpack::type_error();
}

std::span<const Packed> packed_items(const Packed& value) {
  if (value.is_nil()) return {};
  expect_packed(value.type == PackedType::ARRAY);
  return {value.via.array.ptr, value.via.array.size};
}

std::string_view packed_text(const Packed& value) {
  if (value.is_nil()) return {};
  expect_packed(value.type == PackedType::STR);
  return {value.via.str.ptr, value.via.str.size};
}

/// A negative number gives its two's complement.
uint64_t packed_integer(const Packed& value) {
  if (value.type == PackedType::NEGATIVE_INTEGER) return static_cast<uint64_t>(value.via.i64);
  expect_packed(value.type == PackedType::POSITIVE_INTEGER);
  return value.via.u64;
}

EngineHash packed_hash(const Packed& value) {
  if (value.type == PackedType::BIN) return stable_hash({value.via.bin.ptr, value.via.bin.size});
  return value.type == PackedType::STR ? stable_hash(packed_text(value)) : packed_integer(value);
}

constexpr size_t only_in_maps = std::numeric_limits<size_t>::max();

/// A field of a struct that was written as an array or as a map. Nil if it is absent.
const Packed& packed_field(const Packed& record, size_t index, std::string_view name) {
  static const Packed absent;
  if (record.type != PackedType::MAP) {
    const std::span<const Packed> items = packed_items(record);
    return index < items.size() ? items[index] : absent;
  }
  for (const auto& [key, value] : std::span(record.via.map.ptr, record.via.map.size)) {
    if (key.type == PackedType::STR && packed_text(key) == name) return value;
  }
  return absent;
}

Medium medium_named(std::string_view name) {
  if (name.empty() || name == "GPU") return Medium::gpu;
  if (name == "CPU" || name == "CPU_PINNED") return Medium::memory;
  return name == "STORAGE" || name == "DISK" ? Medium::disk : Medium::other;
}

bool keeps_whole_prefix(std::string_view layer_kind) {
  constexpr std::array<std::string_view, 5> kinds{"", "unknown", "full_attention", "mla_attention",
                                                  "sink_full_attention"};
  return std::ranges::contains(kinds, layer_kind);
}

/// The fields that stores and removals share, at different places.
void read_placement(const Packed& record, size_t medium_index, size_t group_index, KvEvent& event) {
  const Packed& hashes = packed_field(record, 1, "block_hashes");
  expect_packed(!hashes.is_nil());
  event.hashes.reserve(packed_items(hashes).size());
  for (const Packed& hash : packed_items(hashes)) event.hashes.push_back(packed_hash(hash));

  const std::string_view medium = packed_text(packed_field(record, medium_index, "medium"));
  const bool is_remote = packed_text(packed_field(record, only_in_maps, "locality")) == "REMOTE";
  event.medium = is_remote ? Medium::other : medium_named(medium);
  if (const Packed& group = packed_field(record, group_index, "group_idx"); !group.is_nil())
    event.group = packed_integer(group);
  // Only vLLM numbers the group of plain attention, or calls a medium by these names.
  event.counts_copies = event.group || medium == "CPU" || medium == "STORAGE";
}

void mark_opaque(KvEvent& event, size_t block) {
  event.first_opaque_block = std::min(event.first_opaque_block, block);
}

void read_event_tokens(const Packed& record, KvEvent& event) {
  // SGLang fills an image's positions with numbers from here up.
  constexpr uint64_t first_image_pad = 1'000'000;
  const uint64_t block_tokens = packed_integer(packed_field(record, 4, "block_size"));
  const std::span<const Packed> tokens = packed_items(packed_field(record, 3, "token_ids"));
  expect_packed(block_tokens <= limits::kv_batch_values && (block_tokens > 0 || tokens.empty()));
  event.block_tokens = static_cast<uint32_t>(block_tokens);
  event.tokens.reserve(tokens.size());
  for (const Packed& item : tokens) {
    // With EAGLE, each token comes paired with the next.
    const uint64_t token = packed_integer(item.type == PackedType::ARRAY ? packed_field(item, 0, "") : item);
    if (token >= first_image_pad) mark_opaque(event, event.tokens.size() / block_tokens);
    event.tokens.push_back(static_cast<Token>(token));
  }
}

void read_event_scope(const Packed& record, KvEvent& event) {
  constexpr size_t lora_index = 7;
  const Packed& lora_name = packed_field(record, lora_index, "lora_name");
  // For a time SGLang had a map with the salt in the place where vLLM has the adapter's name.
  const bool is_salt_map = lora_name.type == PackedType::MAP;
  event.cache_salt = packed_text(packed_field(is_salt_map ? lora_name : record, only_in_maps, "cache_salt"));
  if (is_salt_map) return;
  event.lora_name = packed_text(lora_name);
  if (record.type == PackedType::ARRAY && record.via.array.size > lora_index) event.counts_copies = true;
  if (event.lora_name.empty() && !packed_field(record, 5, "lora_id").is_nil()) mark_opaque(event, 0);
}

/// vLLM lists, with no labels, what else each block's hash covers: the adapter, images, the salt (in the
/// first block of a prompt only), and embeddings.
void read_extra_keys(const Packed& record, KvEvent& event) {
  const std::span<const Packed> blocks = packed_items(packed_field(record, 8, "extra_keys"));
  for (size_t block = 0; block < blocks.size(); ++block) {
    std::span<const Packed> extras = packed_items(blocks[block]);
    const auto begins_with_text = [&] { return !extras.empty() && extras.front().type == PackedType::STR; };
    if (!event.lora_name.empty() && begins_with_text() && packed_text(extras.front()) == event.lora_name)
      extras = extras.subspan(1);
    if (block == 0 && !event.parent && begins_with_text()) {
      event.cache_salt = packed_text(extras.front());
      extras = extras.subspan(1);
    }
    if (!extras.empty()) return mark_opaque(event, block);
  }
}

KvEvent read_kv_event(const Packed& record) {
  // Some builds of SGLang give a first block this parent, which is from the SHA-256 of nothing.
  constexpr EngineHash hash_of_nothing = 0xe3b0c44298fc1c14;
  const std::string_view tag = packed_text(packed_field(record, 0, "type"));
  if (tag == "AllBlocksCleared") return {.kind = KvEvent::Kind::cleared};
  if (tag == "BlockRemoved") {
    KvEvent event{.kind = KvEvent::Kind::removed};
    read_placement(record, 2, 3, event);
    event.is_windowed =
        !keeps_whole_prefix(packed_text(packed_field(record, only_in_maps, "kv_cache_spec_kind")));
    return event;
  }
  expect_packed(tag == "BlockStored");
  KvEvent event{.kind = KvEvent::Kind::stored};
  read_placement(record, 6, 9, event);
  event.is_windowed = !keeps_whole_prefix(packed_text(packed_field(record, 10, "kv_cache_spec_kind")));
  if (const Packed& parent = packed_field(record, 2, "parent_block_hash"); !parent.is_nil())
    event.parent = packed_hash(parent);
  if (event.parent == hash_of_nothing) event.parent.reset();
  read_event_tokens(record, event);
  read_event_scope(record, event);
  read_extra_keys(record, event);
  return event;
}

}  // namespace

KvBatch decode_kv_batch(std::string_view payload) {
  PackedSizeChecker checker;
  size_t parsed_bytes = 0;
  if (!msgpack::parse(payload.data(), payload.size(), parsed_bytes, checker) ||
      parsed_bytes != payload.size())
    return {.undecodable = 1};
  const msgpack::object_handle root = msgpack::unpack(payload.data(), payload.size());
  if (root->type != PackedType::ARRAY && root->type != PackedType::MAP) return {.undecodable = 1};
  const Packed& records = packed_field(*root, 1, "events");
  if (records.type != PackedType::ARRAY) return {.undecodable = 1};

  KvBatch batch;
  for (const Packed& record : packed_items(records)) {
    try {
      batch.events.push_back(read_kv_event(record));
    } catch (const msgpack::type_error&) {
      // A throw takes microseconds, and a bad event may be one byte.
      constexpr uint64_t max_undecodable = 1000;
      if (++batch.undecodable == max_undecodable) return {.undecodable = records.via.array.size};
    }
  }
  return batch;
}

}  // namespace reprise
