#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

/// The sizes, periods and defaults that set how the work is done, with their units.
namespace reprise::tuning {

// Blocks

inline constexpr uint32_t block_tokens = 16;

// Tokenizers

inline constexpr size_t tokenizer_remembered_word_bytes = 128;
/// The least text between two places where a session's encoder can resume.
inline constexpr size_t tokenizer_checkpoint_bytes = 256;

// The CPU engine

inline constexpr uint32_t cpu_step_tokens = 256;
inline constexpr uint32_t cpu_step_samples = 64;
/// Scratch space for sharing one sequence's attention among threads. Past it, each head stays on one thread.
inline constexpr size_t cpu_split_attention_bytes = size_t{32} << 20;
/// How long a thread looks for more work before it sleeps.
inline constexpr std::chrono::microseconds cpu_spin_time{100};

// The CUDA engine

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

/// How long the hub may take to name a model's latest commit, when the cache has an earlier answer.
inline constexpr std::chrono::seconds hub_patience_with_cache{3};

// Links

inline constexpr size_t remembered_refusals = 256;
inline constexpr uint32_t connect_ticks = 4;
/// From the start of one try at an address to the next: at most, and after a refusal.
inline constexpr uint32_t redial_ticks = 3;
inline constexpr uint32_t refused_redial_ticks = 8;
inline constexpr uint32_t tries_before_warning = 12;
/// How long a node that is stopping waits for its last frames to leave.
inline constexpr uint32_t link_drain_ticks = 4;

// Actors

/// At each level of a fair queue.
inline constexpr size_t remembered_idle_flows = 256;
inline constexpr size_t remembered_cancels = 4096;
/// After so many control messages in a row, a queue gives one turn to the rest.
inline constexpr size_t control_messages_in_a_row = 256;
/// An actor yields its thread after this many messages.
inline constexpr size_t messages_per_turn = 16;
/// The pause before a failed actor restarts doubles from the first to the longest.
inline constexpr std::chrono::milliseconds first_restart_pause{100};
inline constexpr std::chrono::seconds longest_restart_pause{30};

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

// Routers and workers

/// How many jobs that must wait a router looks past, for one that can go.
inline constexpr size_t routing_lookahead_jobs = 64;
/// How far ahead of a reply a worker guesses on the CPU, by default.
inline constexpr uint32_t cpu_draft_tokens = 15;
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
/// A tenant is overloading a router when its calls come far faster than they go in so many spans in a row.
inline constexpr std::chrono::seconds overload_span{2};
inline constexpr uint32_t overload_spans = 3;
/// How long a paused session keeps its place in the working set, after its first call and after later ones.
inline constexpr std::chrono::seconds first_pause{15};
inline constexpr std::chrono::minutes later_pause{2};
/// The longest that a call is held back for want of room in the working set.
inline constexpr std::chrono::seconds session_hold{30};
/// The flows with no call in flight whose service a router remembers.
inline constexpr size_t remembered_programs = 16'384;

// Tiers

/// Blocks move in runs of this size, or singly if one is larger.
inline constexpr size_t block_run_bytes = size_t{4} << 20;
/// How long a paused agent's blocks outrank one-shot traffic.
inline constexpr std::chrono::minutes agent_retention{10};
/// How long after its claim has ended a block still counts as part of its tenant's share.
inline constexpr std::chrono::hours share_protection{1};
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

// Shards

/// What a block takes of its RAM beside its own bytes.
inline constexpr size_t shard_bookkeeping_bytes = 384;
/// The memory of blocks that have gone, which a shard keeps for the next.
inline constexpr size_t shard_spare_blocks = 256;
inline constexpr size_t shard_spare_bytes = size_t{64} << 20;
/// The formats whose block size a shard remembers.
inline constexpr size_t shard_formats = 1024;
inline constexpr std::chrono::milliseconds shard_report_period{250};
/// Fetches wait while the disk is filling this much bulk memory.
inline constexpr size_t disk_reading_bytes = size_t{32} << 20;
inline constexpr unsigned disk_read_threads = 8;
/// The blocks in one piece of a folder's listing, and the claims that are saved in one report period.
inline constexpr size_t disk_batch_blocks = 2048;
/// A listing's pause while the machine is out of descriptors.
inline constexpr std::chrono::milliseconds disk_shortage_pause{100};

// Upstreams

/// The bytes of a prompt that count as a token where there is no tokenizer.
inline constexpr size_t sketch_token_bytes = 4;
/// The calls that an engine is given at once, until more is known.
inline constexpr uint32_t first_depth = 64;
/// An engine is looked at on every tick while it is at its depth, and else after so many.
inline constexpr std::chrono::milliseconds upstream_tick{250};
inline constexpr uint32_t ticks_between_polls = 4;
inline constexpr uint32_t ticks_between_listings = 20;
/// The default of how long an engine may have work and show no progress.
inline constexpr std::chrono::seconds upstream_patience{60};
inline constexpr std::chrono::seconds longest_survey_pause{2};
inline constexpr std::chrono::milliseconds upstream_farewell{500};
/// About the most of a stream that goes in one message, and so for one credit.
inline constexpr size_t relayed_bytes = size_t{8} << 10;
/// How much of a response is read before its listener has dealt with it.
inline constexpr size_t upstream_read_ahead_bytes = size_t{64} << 10;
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
inline constexpr std::chrono::seconds upstream_lookup_lifetime{1};
/// Under the 5 s after which uvicorn and llama-server close an idle connection.
inline constexpr std::chrono::seconds upstream_idle_lifetime{4};

// KV events

inline constexpr std::chrono::seconds event_replay_patience{2};
inline constexpr std::chrono::milliseconds event_redial_pause{500};
/// The past batches by which a restart is told from a repeat.
inline constexpr size_t event_feed_fingerprints = 1024;
/// The removed blocks that an index remembers for the sake of their children.
inline constexpr size_t event_index_departed_blocks = 16'384;

// The connector

/// However small the blocks are.
inline constexpr uint32_t connector_run_blocks = 4096;
/// Runs between the pages and the shards at once. Each kind has its own, so that saves hold up no load.
inline constexpr size_t connector_loading_runs = 8;
inline constexpr size_t connector_saving_runs = 4;
/// How long a lookup waits for the mirror to take in an event.
inline constexpr std::chrono::milliseconds connector_lookup_wait{1};

// Clusters

/// How long a node that is in nobody's cluster file is dialled after it was last linked.
inline constexpr std::chrono::minutes remember_departed_node{10};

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

// Watching

inline constexpr std::chrono::minutes overview_span{5};
inline constexpr size_t calls_for_advice = 20;
inline constexpr uint32_t trace_block_tokens = 64;

// Tenants

/// How often a node reads the tenants' files again. An edit counts once two readings in a row agree.
inline constexpr std::chrono::milliseconds tenants_poll{500};

// Gateways

/// One tenant's large bodies may take this many times the room that is left, so that there is always some for
/// another.
inline constexpr size_t http_pending_body_ratio = 2;
inline constexpr std::chrono::seconds http_upload_retry_pause{1};
/// A node gives its gateway's idle sessions this share of the machine's memory, if that is more than these
/// bytes.
inline constexpr double session_memory_share = 0.125;
inline constexpr size_t session_bytes = size_t{64} << 20;
/// The longest that a stream is silent. Until then its head waits too, so that an error has its status.
inline constexpr std::chrono::seconds stream_silence{20};

}  // namespace reprise::tuning
