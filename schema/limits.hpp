#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

/// Every bound that input or load can reach, with its unit. docs/reference/limits.md says what happens past
/// each.
namespace reprise::limits {

// Files and JSON

/// One that is read whole, such as a tokenizer or a cluster file.
inline constexpr size_t whole_file_bytes = size_t{256} << 20;
inline constexpr size_t json_depth = 128;
/// In one array or object.
inline constexpr size_t json_items = size_t{2} << 20;

// Chat templates

inline constexpr size_t template_source_bytes = size_t{1} << 20;
/// Blocks and brackets inside each other, in the source.
inline constexpr size_t template_syntax_depth = 64;
/// Blocks, expressions, macro calls and values inside each other, in one render. Both depths fit 1 MiB of
/// stack.
inline constexpr size_t template_render_depth = 1000;
/// The work of one render. A step is an expression, a pass of a loop, an item, or 16 bytes of text.
inline constexpr size_t template_steps = 50'000'000;
/// The same, for each of the many probe renders that detect a template's features.
inline constexpr size_t template_trial_steps = 250'000;
/// All the text and values that one render makes, its output included.
inline constexpr size_t template_memory_bytes = size_t{256} << 20;
inline constexpr size_t template_range_items = 100'000;

// Tokenizers

inline constexpr uint32_t tokenizer_tokens = 1 << 22;
inline constexpr size_t tokenizer_text_bytes = size_t{1} << 28;
/// Finding a token's merges takes the square of its length.
inline constexpr size_t sentencepiece_token_bytes = 256;
/// One search gives up after this much backtracking, plus so much for each byte of the text.
inline constexpr size_t regex_steps = 1'000'000;
inline constexpr size_t regex_steps_per_byte = 32;

// Model files

inline constexpr size_t safetensors_header_bytes = size_t{16} << 20;
inline constexpr size_t gguf_header_bytes = size_t{64} << 20;
/// A GGUF file's keys, and also its tensors.
inline constexpr uint32_t gguf_entries = 1U << 16;
inline constexpr uint32_t gguf_array_items = 1U << 21;
inline constexpr uint32_t gguf_parts = 1024;
inline constexpr uint32_t model_layers = 1024;
inline constexpr uint32_t model_heads = 1024;
inline constexpr uint32_t model_head_size = 512;
inline constexpr uint32_t model_convolution_taps = 8;
inline constexpr uint32_t model_experts = 1024;
/// The hidden size and the MLP's.
inline constexpr uint32_t model_width = 1U << 17;
inline constexpr uint32_t model_vocabulary_size = 1U << 21;
/// Rope takes positions as floats, which are exact up to here. A longer context is cut to it.
inline constexpr uint32_t model_context_tokens = 1U << 24;

// The CPU engine

inline constexpr uint32_t cpu_threads = 1024;

// The CUDA engine

inline constexpr uint32_t cuda_gpus = 64;

// Downloads

inline constexpr int download_redirects = 10;
/// Failures in a row, with no bytes gained, after which a download gives up.
inline constexpr int download_attempts = 5;
inline constexpr std::chrono::seconds hub_longest_timeout{3600};
inline constexpr size_t hub_name_bytes = 200;
inline constexpr size_t hub_listing_bytes = size_t{16} << 20;

// Links

inline constexpr size_t host_name_bytes = 253;
inline constexpr size_t frame_body_bytes = size_t{64} << 20;
inline constexpr size_t bulk_bytes = size_t{64} << 20;
/// A node has two pools of this size: one that it allocates from, and one that it receives into.
inline constexpr size_t bulk_pool_bytes = size_t{256} << 20;
/// In each direction of a link. Control frames may go on to twice the window.
inline constexpr size_t link_window_bytes = size_t{512} << 10;
inline constexpr size_t link_bulk_transfers = 8;
/// The long bodies that a link has received in part.
inline constexpr size_t link_unfinished_bytes = size_t{512} << 20;
/// A peer that has not proved the secret may send messages of this size, and so many such peers may wait.
inline constexpr size_t handshake_message_bytes = 1024;
inline constexpr size_t pending_handshakes = 256;
inline constexpr size_t ucx_address_bytes = size_t{16} << 10;
/// Links count time in ticks, and send a heartbeat on each.
inline constexpr std::chrono::milliseconds link_tick{250};
inline constexpr uint32_t link_silence_ticks = 10;
inline constexpr uint32_t handshake_ticks = 10;

// Actors

/// Each mailbox refuses new work past any of these.
inline constexpr size_t queue_messages = 262'144;
inline constexpr size_t queue_messages_per_flow = 131'072;
inline constexpr size_t queue_bytes = size_t{256} << 20;
/// The events that wait in one mailbox, of those that their subscriber can do without.
inline constexpr size_t queued_event_bytes = size_t{64} << 20;

// Calls

inline constexpr uint32_t choices = 128;
inline constexpr size_t prompts_per_request = 256;
inline constexpr size_t chat_messages = 100'000;
inline constexpr uint32_t top_logprobs = 20;
inline constexpr size_t stop_strings = 64;
inline constexpr size_t stop_string_bytes = 1024;
inline constexpr size_t stop_tokens = 1024;
inline constexpr size_t logit_biases = 1024;
inline constexpr size_t cache_salt_bytes = 1024;
/// Text beyond both of these cannot fit in practice, and is refused without being tokenized. Prose has about
/// 4 bytes to a token.
inline constexpr size_t prompt_bytes_per_context_token = 16;
inline constexpr size_t always_tokenized_bytes = size_t{1} << 20;
/// A call's prompt tokens times its choices.
inline constexpr size_t call_tokens = size_t{4} << 20;
/// The text and the calls of one reply, where they are kept.
inline constexpr size_t reply_bytes = size_t{16} << 20;
/// How far a worker may run ahead of a session, and a session ahead of its reader.
inline constexpr uint32_t credit_tokens = 64;
inline constexpr uint32_t unread_deltas = 256;
/// How many workers or routers a choice may lose in a row, with no token gained, before its call fails.
inline constexpr uint32_t fruitless_attempts = 8;
/// How long a call waits for a router, or for a worker of its model, when there is none.
inline constexpr std::chrono::seconds wait_for_member{15};

// Tool calls and grammars

/// The nodes of one call's grammar. A byte of a key, a name or an enum's value takes about one.
inline constexpr size_t grammar_nodes = 65'536;
inline constexpr size_t grammar_edges = 131'072;
/// Its edges times its choices, since each choice's job carries a copy.
inline constexpr size_t call_grammar_edges = size_t{1} << 20;
/// The work of compiling one call's schemas. A step is a keyword, a property, a value, or 16 bytes of text.
inline constexpr size_t schema_steps = 1'000'000;
/// The schemas that apply to one value, through `$ref`, `allOf` and `anyOf`.
inline constexpr size_t schemas_per_value = 64;
/// The largest `minLength` and `minItems` that a schema may have.
inline constexpr uint32_t schema_min_length = 16'384;
inline constexpr uint32_t schema_min_items = 1024;
/// A larger `maxLength` or `maxItems` is beyond any reply, and is not counted.
inline constexpr uint32_t counted_repeats = 4 << 20;
/// The values of a call's enums that may be spelt with escapes or an exponent too.
inline constexpr size_t escaped_enum_values = 128;
/// An object's required properties plus one, times the subsets of its optional ones. Up to this, the optional
/// ones may come in any order.
inline constexpr size_t property_states = 128;
/// Of one object, with no required one between them. It must stay below `grammar_readings`.
inline constexpr size_t optional_properties = 1000;
/// Each tool in a namespace keeps a copy of its name.
inline constexpr size_t tool_namespace_bytes = 256;
/// The definition of a choice, a regex, or a GBNF or Lark grammar.
inline constexpr size_t text_grammar_bytes = size_t{256} << 10;
/// The work of checking one finished document against its schema.
inline constexpr size_t validation_steps = 10'000'000;
inline constexpr size_t pattern_bytes = 4096;
inline constexpr size_t pattern_depth = 32;
/// The states that the search for one mask may pass. Past this, it skips the longer tokens.
inline constexpr size_t mask_states = 4096;
/// After a line break in a JSON reply.
inline constexpr uint32_t indent_bytes = 24;
/// A grammar's stack depth, and its concurrent parses. Past either, the reply is cut.
inline constexpr uint32_t grammar_depth = 128;
inline constexpr size_t grammar_readings = 1024;
/// A worker remembers the states and masks of so many grammars, beside those in use, and so much of each.
inline constexpr size_t remembered_grammars = 16;
inline constexpr size_t grammar_cache_bytes = size_t{4} << 20;

// Explanations

/// A gateway's records of calls, and of tasks. Past either, the tenant that has the most loses its oldest.
inline constexpr size_t call_record_bytes = size_t{16} << 20;
inline constexpr size_t task_record_bytes = size_t{4} << 20;
/// What is kept of a task's name, and the tasks in one listing.
inline constexpr size_t task_name_bytes = 128;
inline constexpr size_t listed_tasks = 100;

// Routers and workers

inline constexpr size_t queued_jobs = 4096;
inline constexpr size_t queued_jobs_per_flow = 1024;
inline constexpr size_t queued_tokens = size_t{32} << 20;
inline constexpr std::chrono::minutes queue_wait{10};
inline constexpr uint32_t served_workers = 1024;
inline constexpr uint32_t max_sequences = 64;
inline constexpr uint32_t kv_tokens = 1U << 30;
inline constexpr size_t prefetches = 16;
/// The most draft tokens of speculative decoding in one step.
inline constexpr uint32_t draft_tokens = 31;

// Fairness

inline constexpr uint32_t person_step_ms = 60'000;

// Tiers

/// A source that is silent this long has failed.
inline constexpr std::chrono::seconds block_fetch_wait{10};
/// The most that a client's hint can ask.
inline constexpr std::chrono::hours longest_retention{24};
inline constexpr uint32_t shard_copies = 3;
/// The block chains that may wait on a worker for offload to one shard.
inline constexpr size_t queued_offers = 64;

// Shards

/// In each tier, so that a snapshot of both fits in one frame.
inline constexpr size_t shard_tier_blocks = 1'500'000;
/// Blocks on their way to the disk. Past this, writes are shed.
inline constexpr size_t disk_backlog_bytes = size_t{256} << 20;
/// Fetches that wait for the disk. Past their number or their time, they get only what is in RAM.
inline constexpr size_t disk_fetches = 1024;
inline constexpr std::chrono::seconds disk_fetch_wait{3};
/// How long a disk that is closing may take over its last writes.
inline constexpr std::chrono::seconds disk_flush_wait{5};

// Upstreams

/// The highest concurrency limit of an upstream.
inline constexpr uint32_t most_depth = 16'384;
inline constexpr std::chrono::seconds upstream_poll_wait{10};
/// The replies, or events, that have come in part from one engine.
inline constexpr size_t upstream_partial_bytes = size_t{64} << 20;
/// How long a reply that is not streamed may take on an engine that shows no progress.
inline constexpr std::chrono::minutes unseen_reply_wait{10};
/// How long a stream whose client has stopped reading keeps its slot, once another call needs it.
inline constexpr std::chrono::seconds stalled_reader_wait{5};
/// How many other engines are given a call that one has failed at.
inline constexpr uint32_t engine_retries = 2;
inline constexpr size_t upstream_error_bytes = 2048;
/// One server's models and data-parallel ranks, and the entries of one list of upstreams.
inline constexpr size_t upstream_models = 32;
inline constexpr uint32_t upstream_ranks = 64;
inline constexpr size_t listed_upstreams = 4096;
inline constexpr std::chrono::seconds upstream_connect_patience{5};

// KV events

inline constexpr int64_t event_message_bytes = int64_t{32} << 20;
inline constexpr size_t kv_batch_values = size_t{1} << 22;
inline constexpr size_t kv_batch_depth = 16;
/// A subscription takes three ZeroMQ sockets, and four during a replay.
inline constexpr int event_zmq_sockets = 16'384;
/// Batches that wait behind a gap.
inline constexpr size_t event_feed_held_bytes = size_t{16} << 20;
/// One engine's index.
inline constexpr size_t event_index_bytes = size_t{512} << 20;

// The connector

inline constexpr uint32_t connector_regions = 4096;
/// Concurrent saves, and concurrent loads. Past this, a transfer ends at once with no blocks.
inline constexpr size_t connector_transfers = 1024;
inline constexpr std::chrono::hours connector_longest_timeout{1};

// Clusters

inline constexpr size_t toml_depth = 256;
inline constexpr double highest_price = 1e12;
inline constexpr size_t node_name_bytes = 63;
inline constexpr size_t shortest_secret_bytes = 16;
/// How long a command waits for a node to link, or to answer.
inline constexpr std::chrono::seconds wait_for_node{3};
inline constexpr std::chrono::seconds wait_for_stop{30};

// Scaling and draining

inline constexpr uint32_t replicas = 10'000;
/// The most that a time of a drain or a scaler can be set to.
inline constexpr uint32_t longest_setting_s = 86'400;

// Observability

/// The latest calls of the cluster, which the dashboard and the report on traffic are made from.
inline constexpr size_t recent_calls = 16'384;
/// The tasks under way whose time and cost a gateway sums. More are not measured.
inline constexpr size_t metered_tasks = 16'384;
/// As the W3C's recommendation allows.
inline constexpr size_t tracestate_bytes = 512;

// Tenants

inline constexpr size_t tenants = 4096;
inline constexpr size_t tenant_name_bytes = 63;
/// Of a tenant, or of a class.
inline constexpr uint16_t heaviest_weight = 1000;

// Simulations and benchmarks

/// One file, unpacked.
inline constexpr size_t trace_file_bytes = size_t{2} << 30;
inline constexpr double trace_seconds = 1e10;
inline constexpr uint32_t simulated_workers = 10'000;
/// Of all the workers together. A device's block takes about 80 bytes from the start, and a host's about 8.
inline constexpr uint64_t simulated_device_blocks = uint64_t{1} << 26;
inline constexpr uint64_t simulated_host_blocks = uint64_t{1} << 29;
inline constexpr uint32_t simulated_sessions = 1'000'000;
inline constexpr double run_seconds = 30 * 86'400;
/// Of a tool loop, or of the interactive client in a flood.
inline constexpr uint32_t calls_in_a_row = 1'000'000;

// Gateways

inline constexpr size_t http_header_bytes = size_t{64} << 10;
inline constexpr size_t http_body_bytes = size_t{32} << 20;
/// A gateway has a budget for each of: large requests, small ones, the messages that requests have or
/// refer to, and replies. Each is max(RAM / `http_budget_divisor`, `http_budget_bytes`).
inline constexpr size_t http_budget_divisor = 32;
inline constexpr size_t http_budget_bytes = size_t{64} << 20;
/// A request, or a reply, within this is bounded by the number of connections, and counts against no budget.
inline constexpr size_t http_uncounted_bytes = size_t{4} << 10;
inline constexpr size_t http_connections = 16'384;
/// How long a connection past the limit may take to send its head, and be told so.
inline constexpr std::chrono::seconds http_overflow_patience{5};
/// For a request to arrive whole, for a reader to take one write, and for a connection to sit idle.
inline constexpr std::chrono::seconds http_patience{120};
/// Idle sessions are closed past any of these, the least recently used first.
inline constexpr size_t sessions = 16'384;
inline constexpr std::chrono::hours session_idle{1};
/// The responses that `previous_response_id` can name. Each also lasts no longer unused than a session.
inline constexpr size_t stored_response_bytes = size_t{64} << 20;
/// The names that are no longer served and are remembered, so that no other model answers to them.
inline constexpr size_t former_model_names = 4096;
/// The sub-agents whose root session is remembered, for the sake of their own sub-agents.
inline constexpr size_t remembered_sub_agents = 16'384;

}  // namespace reprise::limits
