#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

/// Every limit, with its unit.
namespace reprise::limits {

// Blocks

inline constexpr uint32_t block_tokens = 16;

// JSON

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
/// All the text and values that one render makes, its output included.
inline constexpr size_t template_memory_bytes = size_t{256} << 20;
inline constexpr size_t template_range_items = 100'000;

// Tokenizers

inline constexpr uint32_t tokenizer_tokens = 1 << 22;
inline constexpr size_t tokenizer_text_bytes = size_t{1} << 28;
inline constexpr size_t tokenizer_remembered_word_bytes = 128;
/// The least text between two places where a session's encoder can resume.
inline constexpr size_t tokenizer_checkpoint_bytes = 256;
/// One search gives up after this much backtracking, plus so much for each byte of the text.
inline constexpr size_t regex_steps = 1'000'000;
inline constexpr size_t regex_steps_per_byte = 32;

// Model files

inline constexpr size_t safetensors_header_bytes = size_t{16} << 20;
inline constexpr uint32_t model_layers = 1024;
inline constexpr uint32_t model_heads = 1024;
inline constexpr uint32_t model_head_size = 256;
/// The hidden size and the MLP's.
inline constexpr uint32_t model_width = 1U << 17;
inline constexpr uint32_t model_vocabulary_size = 1U << 21;
/// Rope takes positions as floats, which are exact up to here. A longer context is cut to it.
inline constexpr uint32_t model_context_tokens = 1U << 24;

// The CPU engine

inline constexpr uint32_t cpu_threads = 1024;
inline constexpr uint32_t cpu_step_tokens = 256;
inline constexpr uint32_t cpu_step_samples = 64;
/// Scratch space for sharing one sequence's attention among threads. Past it, each head stays on one thread.
inline constexpr size_t cpu_split_attention_bytes = size_t{32} << 20;
/// How long a thread looks for more work before it sleeps.
inline constexpr std::chrono::microseconds cpu_spin_time{100};

// The CUDA engine

inline constexpr uint32_t cuda_gpus = 64;
inline constexpr uint32_t cuda_step_tokens = 2048;
inline constexpr uint32_t cuda_step_samples = 256;
/// What a pool of the default size leaves free: for graphs, long steps' inputs, and kernels that load late.
inline constexpr size_t cuda_spare_bytes = size_t{1} << 30;
/// Memory that is not pinned is copied through buffers of this size, or of one page if that is larger.
inline constexpr size_t cuda_staging_bytes = size_t{4} << 20;
/// An engine's device memory for blocks that go straight to and from peers. It is never more than the pool.
inline constexpr size_t cuda_transfer_bytes = size_t{128} << 20;
/// What NVIDIA recommends for Hopper.
inline constexpr size_t cublas_workspace_bytes = size_t{32} << 20;

// Downloads

inline constexpr int download_redirects = 10;
/// Failures in a row, with no bytes gained, after which a download gives up.
inline constexpr int download_attempts = 5;
/// How long the hub may take to name a model's latest commit, when the cache has an earlier answer.
inline constexpr std::chrono::seconds hub_patience_with_cache{3};
inline constexpr std::chrono::seconds hub_longest_timeout{3600};
inline constexpr size_t hub_name_bytes = 200;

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
inline constexpr size_t remembered_refusals = 256;
/// Links count time in ticks, and send a heartbeat on each.
inline constexpr std::chrono::milliseconds link_tick{250};
inline constexpr uint32_t link_silence_ticks = 10;
inline constexpr uint32_t connect_ticks = 4;
inline constexpr uint32_t handshake_ticks = 10;
/// From the start of one try at an address to the next: at most, and after a refusal.
inline constexpr uint32_t redial_ticks = 3;
inline constexpr uint32_t refused_redial_ticks = 8;
inline constexpr uint32_t tries_before_warning = 12;
/// How long a node that is stopping waits for its last frames to leave.
inline constexpr uint32_t link_drain_ticks = 4;

// Actors

/// Each mailbox refuses new work past any of these.
inline constexpr size_t queue_messages = 262'144;
inline constexpr size_t queue_messages_per_flow = 131'072;
inline constexpr size_t queue_bytes = size_t{256} << 20;
/// At each level of a fair queue.
inline constexpr size_t remembered_idle_flows = 256;
inline constexpr size_t remembered_cancels = 4096;
/// An actor yields its thread after this many messages.
inline constexpr size_t messages_per_turn = 16;
/// The pause before a failed actor restarts doubles from the first to the longest.
inline constexpr std::chrono::milliseconds first_restart_pause{100};
inline constexpr std::chrono::seconds longest_restart_pause{30};

// Calls

inline constexpr uint32_t choices = 128;
inline constexpr size_t prompts_per_request = 256;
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
/// How far a worker may run ahead of a session, and a session ahead of its reader.
inline constexpr uint32_t credit_tokens = 64;
inline constexpr uint32_t unread_deltas = 256;
/// How many workers or routers a choice may lose in a row, with no token gained, before its call fails.
inline constexpr uint32_t fruitless_attempts = 8;
/// How long a call waits for a router, or for a worker of its model, when there is none.
inline constexpr std::chrono::seconds wait_for_member{15};

// Tool calls and grammars

/// The places in one call's grammar. A byte of a key, a name or an enum's value takes about one.
inline constexpr size_t grammar_nodes = 65'536;
inline constexpr size_t grammar_edges = 131'072;
/// The work of compiling one call's schemas. A step is a keyword, a property, a value, or 16 bytes of text.
inline constexpr size_t schema_steps = 1'000'000;
/// The schemas that apply to one value, through `$ref`, `allOf` and `anyOf`.
inline constexpr size_t schemas_per_value = 64;
/// A larger `maxLength` or `maxItems` is enforced as this, and a larger minimum is refused.
inline constexpr uint32_t counted_characters = 16'384;
inline constexpr uint32_t counted_items = 1024;
/// Of an enforced number before its point, and after it where the schema bounds it.
inline constexpr size_t integer_digits = 18;
inline constexpr size_t bounded_decimals = 9;
inline constexpr size_t pattern_bytes = 4096;
inline constexpr size_t pattern_depth = 32;
/// The states that the search for one mask may pass. Past this, it skips the longer tokens.
inline constexpr size_t mask_states = 4096;
/// Further from its end than this, a reply is steered as if each byte took a token.
inline constexpr size_t closing_bytes = 256;
/// After a line break in a JSON reply.
inline constexpr uint32_t indent_bytes = 24;
/// In one enforced reply.
inline constexpr uint32_t enforced_calls = 16;
/// A reply that has nested this deep may only close.
inline constexpr uint32_t grammar_depth = 64;
/// The ways to read a reply that a worker follows at once. Past this, it keeps those nearest their end.
inline constexpr size_t grammar_readings = 256;
/// A worker remembers the states and masks of so many grammars, beside those in use, and so much of each.
inline constexpr size_t remembered_grammars = 16;
inline constexpr size_t grammar_cache_bytes = size_t{4} << 20;

// Explanations

/// The workers that a route's report shows beside the chosen one.
inline constexpr size_t route_rivals = 3;
/// A call is warm if it computed no more than one in this many of its prompt's tokens. Its prompt is then
/// searched for a cause only if the cheap signs point to one.
inline constexpr uint32_t warm_call_ratio = 16;
/// The most that a template writes to open a reply, and may write in another way once the reply is there.
inline constexpr uint32_t reply_opening_tokens = 32;
/// The end of a bare prompt that must recur in the next for that to be an edit of it, and not a fork.
inline constexpr uint32_t prompt_ending_tokens = 64;
/// The least that a new session must lose of the opening that it has in common with another, to be told.
inline constexpr uint32_t least_spoiled_tokens = 64;
/// The timestamps and ids that are looked past, to see how much two prompts share.
inline constexpr size_t volatile_words = 32;
/// What is read of a message to find the session that a call resembles.
inline constexpr size_t kinship_sample_bytes = 256;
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
/// How many jobs that must wait a router looks past, for one that can go.
inline constexpr size_t routing_lookahead_jobs = 64;
inline constexpr uint32_t max_sequences = 64;
inline constexpr uint32_t kv_tokens = 1U << 30;
inline constexpr size_t prefetches = 16;
/// How far ahead of a reply a worker guesses: on the CPU by default, and at most.
inline constexpr uint32_t cpu_draft_tokens = 15;
inline constexpr uint32_t draft_tokens = 31;
/// The earlier places of a reply's last two tokens that are compared, and how far back each is.
inline constexpr size_t draft_places = 32;
inline constexpr uint32_t draft_match_tokens = 32;
/// By what part of itself prompts may lengthen a `decode` worker's step.
inline constexpr double decode_step_stretch = 0.3;
/// How often a worker asks another whether that still has the prompt that it was given.
inline constexpr std::chrono::seconds delegation_probe{2};

// Fairness

/// How much more device time than its least served rival a flow may have had, and still be served out of
/// turn.
inline constexpr std::chrono::milliseconds fair_quantum{500};
/// How long a job that does not fit lets smaller ones pass.
inline constexpr std::chrono::seconds overtaking{3};
/// How long a flow's only waiting job may be put off for what the flow has had.
inline constexpr std::chrono::seconds overdue_wait{30};
/// A call whose class nobody named is `agent` if its flow has this many in flight already.
inline constexpr uint32_t calls_of_one_person = 3;
/// How long after an `interactive` sequence a worker keeps its steps short.
inline constexpr std::chrono::minutes person_about{1};
inline constexpr uint32_t person_step_ms = 60'000;
/// A tenant is overloading a router when its calls come far faster than they go in so many spans in a row.
inline constexpr std::chrono::seconds overload_span{2};
inline constexpr uint32_t overload_spans = 3;
/// How long a paused session keeps its place in the working set, after its first call and after later ones.
inline constexpr std::chrono::seconds first_pause{15};
inline constexpr std::chrono::minutes later_pause{2};
/// The longest that a call is held back for want of room in it.
inline constexpr std::chrono::seconds session_hold{30};
/// The flows with no call in flight whose service a router remembers.
inline constexpr size_t remembered_programs = 16'384;

// Tiers

/// Blocks move in runs of this size, or singly if one is larger. A source that is silent this long has
/// failed.
inline constexpr size_t block_run_bytes = size_t{4} << 20;
inline constexpr std::chrono::seconds block_fetch_wait{10};
/// How long a paused agent's blocks outrank one-shot traffic, and the most that a client's hint can ask.
inline constexpr std::chrono::minutes agent_retention{10};
inline constexpr std::chrono::hours longest_retention{24};
/// How long after its claim has ended a block still counts as part of its tenant's share.
inline constexpr std::chrono::hours share_protection{1};
inline constexpr uint32_t shard_copies = 3;
/// For one job, from each of its sources. All of a worker's jobs together have twice as many.
inline constexpr size_t runs_in_flight = 4;
/// What a job may lose by waiting for a source that turns out slow: this share of the time to compute the
/// blocks, within these bounds.
inline constexpr double fetch_allowance_share = 0.05;
inline constexpr std::chrono::milliseconds least_disk_allowance{10};
inline constexpr std::chrono::milliseconds least_link_allowance{100};
inline constexpr std::chrono::milliseconds most_fetch_allowance{250};
/// How long a worker believes what it measured of a source that it has stopped using.
inline constexpr std::chrono::seconds fetch_rate_life{10};
/// How often a worker or a shard publishes a `BlockEvent` with no changes. Its number shows a subscriber the
/// gap that a lost last event would otherwise hide.
inline constexpr std::chrono::seconds block_beat{5};
/// The chains that may wait on a worker to be written to one shard.
inline constexpr size_t queued_offers = 64;

// Shards

/// In each tier, so that a snapshot of both fits in one frame.
inline constexpr size_t shard_tier_blocks = 1'500'000;
/// What a block takes of its RAM beside its own bytes.
inline constexpr size_t shard_bookkeeping_bytes = 384;
/// The formats whose block size a shard remembers.
inline constexpr size_t shard_formats = 1024;
inline constexpr std::chrono::milliseconds shard_report_period{250};
/// Blocks on their way to the disk. Past this, writes are shed.
inline constexpr size_t disk_backlog_bytes = size_t{256} << 20;
/// Fetches wait while the disk is filling this much bulk memory. Past their number or their time, they get
/// only what is in RAM.
inline constexpr size_t disk_reading_bytes = size_t{32} << 20;
inline constexpr size_t disk_fetches = 1024;
inline constexpr std::chrono::seconds disk_fetch_wait{3};
inline constexpr unsigned disk_read_threads = 8;
/// The blocks in one piece of a folder's listing, and the claims that are saved in one report period.
inline constexpr size_t disk_batch_blocks = 2048;
/// A listing's pause while the machine is out of descriptors.
inline constexpr std::chrono::milliseconds disk_shortage_pause{100};
/// How long a disk that is closing may take over its last writes.
inline constexpr std::chrono::seconds disk_flush_wait{5};

// Upstreams

/// The bytes of a prompt that count as a token where there is no tokenizer.
inline constexpr size_t sketch_token_bytes = 4;
/// The calls that an engine is given at once: until more is known, and at most.
inline constexpr uint32_t first_depth = 64;
inline constexpr uint32_t most_depth = 16'384;
/// An engine is looked at on every tick while it is at its depth, and else after so many.
inline constexpr std::chrono::milliseconds upstream_tick{250};
inline constexpr uint32_t ticks_between_polls = 4;
inline constexpr uint32_t ticks_between_listings = 20;
inline constexpr std::chrono::seconds upstream_poll_wait{10};
/// The default of how long an engine may have work and show no progress.
inline constexpr std::chrono::seconds upstream_patience{60};
inline constexpr std::chrono::seconds longest_survey_pause{2};
inline constexpr std::chrono::milliseconds upstream_farewell{500};
/// How many other engines are given a call that one has failed at.
inline constexpr uint32_t engine_retries = 2;
inline constexpr size_t upstream_error_bytes = 2048;
/// Of one server, and of one list.
inline constexpr size_t upstream_models = 32;
inline constexpr uint32_t upstream_ranks = 64;
inline constexpr size_t listed_upstreams = 4096;
/// How often a file of upstreams is read, and a DNS name looked up.
inline constexpr std::chrono::milliseconds upstream_file_poll{250};
inline constexpr std::chrono::seconds upstream_dns_poll{2};
/// What an engine that does not give the size of its cache is taken to hold: at first, at least and at most.
inline constexpr size_t first_guessed_blocks = 65'536;
inline constexpr size_t least_guessed_blocks = 256;
inline constexpr size_t most_guessed_blocks = size_t{1} << 20;
/// KV events are set aside after so many replies in a row have belied them, and trusted again after so many
/// agree.
inline constexpr uint32_t index_surprises = 3;
inline constexpr uint32_t index_agreements = 32;
inline constexpr std::chrono::seconds upstream_connect_patience{5};
inline constexpr std::chrono::seconds upstream_lookup_lifetime{1};
/// Under the 5 s after which uvicorn and llama-server close an idle connection.
inline constexpr std::chrono::seconds upstream_idle_lifetime{4};

// KV events

inline constexpr int64_t event_message_bytes = int64_t{32} << 20;
inline constexpr size_t kv_batch_values = size_t{1} << 22;
inline constexpr size_t kv_batch_depth = 16;
inline constexpr std::chrono::seconds event_replay_patience{2};
inline constexpr std::chrono::milliseconds event_redial_pause{500};
/// A subscription takes three, and one more while it replays.
inline constexpr int event_zmq_sockets = 16'384;
/// Batches that wait behind a gap, and the past ones by which a restart is told from a repeat.
inline constexpr size_t event_feed_held_bytes = size_t{16} << 20;
inline constexpr size_t event_feed_fingerprints = 1024;
/// One engine's index, and the removed blocks that it remembers for the sake of their children.
inline constexpr size_t event_index_bytes = size_t{512} << 20;
inline constexpr size_t event_index_departed_blocks = 16'384;

// The connector

inline constexpr uint32_t connector_regions = 4096;
/// However small the blocks are.
inline constexpr uint32_t connector_run_blocks = 4096;
/// Runs between the pages and the shards at once. Each kind has its own, so that saves hold up no load.
inline constexpr size_t connector_loading_runs = 8;
inline constexpr size_t connector_saving_runs = 4;
/// Saves under way, and loads. One more ends at once, with no blocks.
inline constexpr size_t connector_transfers = 1024;
inline constexpr std::chrono::hours connector_longest_timeout{1};
/// How long a lookup waits for the mirror to take in an event.
inline constexpr std::chrono::milliseconds connector_lookup_wait{1};

// Clusters

inline constexpr size_t toml_depth = 256;
inline constexpr size_t node_name_bytes = 63;
inline constexpr size_t shortest_secret_bytes = 16;
/// How long a node that is in nobody's cluster file is dialled after it was last linked.
inline constexpr std::chrono::minutes remember_departed_node{10};
/// How long a command waits for a node to link, or to answer.
inline constexpr std::chrono::seconds wait_for_node{3};
inline constexpr std::chrono::seconds wait_for_stop{30};

// Scaling and draining
/// The default of how long an actor may take to hand over what it has.
inline constexpr std::chrono::seconds drain_wait{120};
/// How long a draining gateway goes on listening, if something has asked for its health within the last.
inline constexpr std::chrono::seconds drain_notice{5};
inline constexpr std::chrono::minutes health_poller_about{1};
/// A draining actor stays until nobody has asked anything of it for this long.
inline constexpr std::chrono::milliseconds drain_quiet{250};
/// The peers among which a draining worker divides its blocks.
inline constexpr size_t heirs = 8;
/// The prefixes that a router remembers for new workers, and how soon their heat halves.
inline constexpr size_t hot_prefixes = 64;
inline constexpr std::chrono::minutes heat_half_life{10};
/// What a new worker spends on them at most: of its pool, and in time.
inline constexpr double warm_up_pool_share = 0.5;
inline constexpr std::chrono::seconds warm_up_wait{30};
inline constexpr std::chrono::milliseconds backlog_report_period{250};
inline constexpr std::chrono::seconds scaler_tick{1};
inline constexpr std::chrono::seconds failed_start_pause{5};
inline constexpr uint32_t replicas = 10'000;
/// The most that a time of a drain or a scaler can be set to.
inline constexpr uint32_t longest_setting_s = 86'400;

// Watching
/// The latest calls of the cluster, which the dashboard and the report on traffic are made from.
inline constexpr size_t recent_calls = 16'384;
inline constexpr std::chrono::minutes overview_span{5};
inline constexpr size_t calls_for_advice = 20;
/// The tasks under way whose time and cost a gateway sums. More are not measured.
inline constexpr size_t metered_tasks = 16'384;
inline constexpr uint32_t trace_block_tokens = 64;
/// As the W3C's recommendation allows.
inline constexpr size_t tracestate_bytes = 512;

// Tenants

inline constexpr size_t tenants = 4096;
inline constexpr size_t tenant_name_bytes = 63;
/// Of a tenant, or of a class.
inline constexpr uint16_t heaviest_weight = 1000;
/// How often a node reads the tenants' files again. An edit counts once two readings in a row agree.
inline constexpr std::chrono::milliseconds tenants_poll{500};

// Simulations and benchmarks

/// One file, unpacked.
inline constexpr size_t trace_file_bytes = size_t{2} << 30;
inline constexpr double trace_seconds = 1e10;
inline constexpr uint32_t simulated_workers = 10'000;
inline constexpr uint32_t simulated_sessions = 1'000'000;
inline constexpr double run_seconds = 30 * 86'400;

// Gateways

inline constexpr size_t http_header_bytes = size_t{64} << 10;
inline constexpr size_t http_body_bytes = size_t{32} << 20;
/// All the large bodies that are arriving, or waiting to be parsed.
inline constexpr size_t http_pending_body_bytes = size_t{96} << 20;
/// One tenant's may take this many times the room that is left, so that there is always some for another.
inline constexpr size_t http_pending_body_ratio = 2;
inline constexpr std::chrono::seconds http_upload_retry_pause{1};
inline constexpr size_t http_connections = 16'384;
/// For a request to arrive whole, and for a reader to take one write.
inline constexpr std::chrono::seconds http_patience{120};
/// Idle sessions are closed past any of these, the least recently used first. A node gives its gateway this
/// share of the machine's memory, if that is more than these bytes.
inline constexpr size_t sessions = 16'384;
inline constexpr double session_memory_share = 0.125;
inline constexpr size_t session_bytes = size_t{64} << 20;
inline constexpr std::chrono::hours session_idle{1};
/// The responses that `previous_response_id` can name. Each also lasts no longer unused than a session.
inline constexpr size_t stored_response_bytes = size_t{64} << 20;
/// Stored conversations longer than this count against `http_pending_body_bytes` while they are continued.
inline constexpr size_t large_conversation_bytes = size_t{2} << 20;
/// The sub-agents whose root session is remembered, for the sake of their own sub-agents.
inline constexpr size_t remembered_sub_agents = 16'384;
/// The longest that a stream is silent. Until then its head waits too, so that an error has its status.
inline constexpr std::chrono::seconds stream_silence{20};

}  // namespace reprise::limits
