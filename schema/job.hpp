#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "schema/block_key.hpp"
#include "schema/call.hpp"
#include "schema/grammar.hpp"
#include "schema/tier.hpp"

namespace reprise {

/// Where some consecutive blocks of a chain can be fetched: from these workers, in turn, and then from the
/// shards, which have them in the tier `pooled`.
struct BlockRange {
  uint32_t first = 0;
  uint32_t blocks = 0;
  std::vector<Address> peers;
  std::optional<Tier> pooled;
  /// If not 0, the range is of the pages of the checkpoint after this many blocks.
  uint32_t checkpoint = 0;
};

/// Where a session wants a hybrid model's checkpoints, each as a number of blocks. Other models ignore it.
struct CheckpointPlan {
  /// Those that later calls are expected to resume from. The job saves those that it passes, and renews the
  /// rest.
  std::vector<uint32_t> wanted;
  bool at_reply_end = false;
  /// Those of the session's earlier calls that it will not need again.
  std::vector<uint32_t> superseded;
};

/// The prefill worker of a disaggregated job, and where it can fetch the prompt's cached blocks.
struct RemotePrefillTarget {
  Address worker;
  std::vector<BlockRange> sources;
};

/// What a router adds to a job as it passes it on.
struct RoutingHints {
  /// The class to schedule it in, where that is not its flow's.
  std::optional<CallClass> call_class;
  /// The device time that its flow has had so far.
  double flow_service_s = 0;
  /// Set if the cache has no room to keep the job's session warm.
  bool ignores_retention = false;
  /// In order.
  std::vector<BlockRange> sources;
  /// For the worker to pass on to the session.
  RouteReport route;
  std::optional<RemotePrefillTarget> remote_prefill;
  /// For a hybrid model: the leading blocks that are cached somewhere, with a checkpoint or without.
  uint32_t known_blocks = 0;
};

/// Whether two of `TextModel::text_digest` go together. 0 matches any.
constexpr bool digests_match(uint64_t one, uint64_t other) {
  return one == 0 || other == 0 || one == other;
}

/// One sequence for a worker to continue.
struct Job {
  AttemptId id;
  Flow flow;
  /// Where the tokens go.
  Address session;
  /// The prompt, then whatever earlier attempts generated.
  Tokens tokens;
  uint32_t prompt_tokens = 0;
  /// The root of the chain, and the keys of the leading full blocks of `tokens`.
  BlockKey root;
  std::vector<BlockKey> keys;
  Sampling sampling;
  /// Counted from the end of the prompt, as is `credit_tokens`.
  uint32_t max_tokens = 0;
  /// How many tokens may be generated before the session allows more.
  uint32_t credit_tokens = 0;
  Tokens stop_tokens;
  /// Null if any reply will do.
  std::shared_ptr<const Grammar> grammar;

  /// As in `Call`. The retention is zero for a call that is not expected to be followed up.
  Quota quota;
  bool class_is_inferred = false;
  std::chrono::seconds retention{};
  RoutingHints routing_hints;
  /// A prefetch has keys and no tokens: it gathers what blocks it can, and computes nothing.
  bool is_prefetch = false;
  /// The job's `session` is a decode worker, which wants its KV blocks and no reply.
  bool is_remote_prefill = false;
  /// As in `TextModel`.
  uint64_t text_digest = 0;
  CheckpointPlan checkpoints;
  /// As in `Generation`.
  uint32_t min_tokens = 0;
};

/// First-token metadata: a job's route, and where its TTFT went.
struct FirstTokenInfo {
  RouteReport route;
  /// As in `Timing`, from its arrival at the worker.
  double queue_s = 0;
  double fetch_s = 0;
  double prefill_s = 0;
  uint32_t block_tokens = 0;
  /// The prompt's tokens that the worker was told where to fetch, and computed because that was quicker.
  uint32_t unfetched_tokens = 0;
  /// For a hybrid model: the leading tokens whose blocks were cached, with a checkpoint or without.
  uint32_t known_tokens = 0;
};

/// A job's output from one step.
struct Progress {
  AttemptId id;
  /// How many tokens the reply had before these.
  uint32_t position = 0;
  std::vector<SampledToken> tokens;
  Finish finish = Finish::none;
  /// As in `Usage`.
  ByTier<uint32_t> cached_tokens;
  /// This attempt's device time so far.
  double device_s = 0;
  /// Only in an attempt's first.
  std::optional<FirstTokenInfo> first_token_info;
};

}  // namespace reprise
