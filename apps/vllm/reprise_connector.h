#pragma once

// Lets an inference engine keep its KV blocks on a Reprise cluster's shards. No call waits for the network,
// and none installs a signal handler. A client is for one thread at a time, in the process that made it:
// after a `fork`, the child's calls on it fail.
//
// A call that fails returns `reprise_failed`, or null, and `reprise_last_error` says why.

// NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { reprise_interface = 1, reprise_failed = -1, reprise_busy = -2, reprise_host_memory = -1 };

typedef struct reprise_client reprise_client;

/// Names a block's tokens and all that come before them.
typedef struct reprise_key {
  uint64_t low;
  uint64_t high;
} reprise_key;

/// A share of every block, such as one layer's keys. For part `p` of page `g` it is the `run_bytes` at
///
///     base + g * page_stride + p * part_stride + h * head_stride + r * run_stride
///
/// for each `h` below `heads`, and within that each `r` below `runs`. Strides are in bytes.
typedef struct reprise_region {
  void* base;
  uint64_t page_stride;
  uint64_t part_stride;
  uint64_t head_stride;
  uint64_t run_stride;
  uint32_t heads;
  uint32_t runs;
  uint32_t run_bytes;
} reprise_region;

/// An engine's paged memory. Each part of a page holds one block, and is named by its slot:
/// `page * page_parts + part`. A block's bytes are its regions, end to end.
typedef struct reprise_pages {
  const reprise_region* regions;
  uint32_t region_count;
  uint32_t pages;
  uint32_t page_parts;
  /// CUDA's number for the device, or `reprise_host_memory`.
  int32_t gpu;
} reprise_pages;

/// Consecutive blocks of one chain, and their slots.
typedef struct reprise_blocks {
  const reprise_key* keys;
  const uint32_t* slots;
  uint32_t count;
  /// How many blocks come before the first.
  uint32_t depth;
} reprise_blocks;

/// The end of a save or a load. Its slots are not touched again.
typedef struct reprise_outcome {
  uint64_t ticket;
  /// Of a load, the leading blocks that are in their slots. Of a save, the copies that shards lacked and
  /// took.
  uint32_t blocks;
} reprise_outcome;

/// The `reprise_interface` that the library was built with.
int32_t reprise_interface_version(void);
/// Of this thread, and valid until its next failure.
const char* reprise_last_error(void);

uint32_t reprise_block_tokens(void);
/// The parent of a first block.
reprise_key reprise_root_key(const char* scope, size_t scope_bytes, const char* salt, size_t salt_bytes);
/// Writes a key for each full block of `tokens`, which follow the block `parent`.
void reprise_chain_keys(reprise_key parent, const uint32_t* tokens, size_t token_count, reprise_key* keys);
/// `description` spells out all that decides a block's bytes but its key.
uint64_t reprise_format_id(const char* description, size_t bytes);

/// Becomes a node that listens nowhere, and dials the nodes of the cluster file for as long as it lives. Only
/// a mistake in that file fails: a cluster that is down looks empty.
reprise_client* reprise_join(const char* cluster_file, const char* node_name);
/// Abandons what is under way. No slot is touched after it returns.
void reprise_leave(reprise_client* client);
/// How many shards are within reach.
int64_t reprise_shards(reprise_client* client);

/// Starts to mirror which blocks of these formats the shards hold. Once for a client.
int32_t reprise_mirror(reprise_client* client, const uint64_t* formats, size_t count);
/// How many leading `keys` the mirror has in all its formats, or `reprise_busy` while it takes in a snapshot.
int64_t reprise_lookup(reprise_client* client, const reprise_key* keys, size_t count);

/// Names the memory that saves read and loads write, which must outlive the client. Once for a client. Each
/// save or load is given up `timeout_s` after it began.
int32_t reprise_attach(reprise_client* client, uint64_t format, const reprise_pages* pages, double timeout_s);
/// Tells the cluster's routers that engines of `model` can load blocks of the attached format. They believe
/// it of an engine that gives this format as `kv_transfer_params.reprise_format`, when a request has that
/// member.
int32_t reprise_announce(reprise_client* client, const char* model);

/// Each that succeeds has exactly one outcome, under `ticket`. Until then the slots are the library's: those
/// of a save must be complete already, and stay as they are. Shards evict blocks in the order of
/// `keep_until_s`, a Unix time, and tails first.
int32_t reprise_save(reprise_client* client, uint64_t ticket, const reprise_blocks* blocks,
                     double keep_until_s);
int32_t reprise_load(reprise_client* client, uint64_t ticket, const reprise_blocks* blocks);
/// Takes up to `capacity` outcomes, and says how many.
int64_t reprise_poll(reprise_client* client, reprise_outcome* outcomes, size_t capacity);

#ifdef __cplusplus
}
#endif

// NOLINTEND(modernize-*, readability-identifier-naming)
