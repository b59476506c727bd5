@0xe32ba57459a04662;
# Between sessions, routers and workers. Fields mean what they do in job.hpp and load.hpp.

$import "/capnp/c++.capnp".namespace("reprise::wire");

using import "blocks.capnp".BlockKey;
using import "blocks.capnp".Tier;
using import "call.capnp".Finish;
using import "call.capnp".Quota;
using import "call.capnp".Sampling;
using import "call.capnp".TokenValue;
using import "explanation.capnp".RouteReport;
using import "runtime.capnp".Address;
using import "runtime.capnp".Error;
using import "runtime.capnp".Lane;

struct Generate {
  # Session to router, as a request. When a worker has room the router passes it on, in the stream lane, and
  # when the worker reports that it has arrived, replies `Assigned`.
  id @0 :AttemptId;
  model @1 :Text;
  session @2 :Address;
  tokens @3 :List(UInt32);
  promptTokens @4 :UInt32;
  root @5 :BlockKey;
  keys @6 :List(BlockKey);
  sampling @7 :Sampling;
  maxTokens @8 :UInt32;
  creditTokens @9 :UInt32;
  stopTokens @10 :List(UInt32);
  avoid @11 :List(Address);
  # Workers that the session has lost. The router may still hear from them; it uses them only if it has no other.
  quota @12 :Quota;
  classIsGuess @13 :Bool;
  retentionS @14 :UInt32;
  guidance @15 :Guidance;
  grammar @16 :Grammar;
  # Absent if any reply will do.
  errand @17 :Errand;
  # For an upstream worker, which gets no tokens but their count, and the request's body as the bulk memory.
  isDelegated @18 :Bool;
  # Remote prefill: worker to worker, in the stream lane. The sender acts as the session, and gets `Filled` in place of
  # `Progress`.

  textDigest @19 :UInt64;
  # Of the tokenizer and the template that made the tokens. A worker that has others rejects the job.

  checkpoints @20 :CheckpointPlan;
  minTokens @21 :UInt32;
}

struct CheckpointPlan {
  wanted @0 :List(UInt32);
  atReplyEnd @1 :Bool;
  superseded @2 :List(UInt32);
}

struct Fork {
  # Router to worker: another job waits for this many leading blocks of this one, so a hybrid model needs a checkpoint
  # there. It is ignored if the job has gone, or has passed that point.
  const lane :Lane = stream;

  id @0 :AttemptId;
  blocks @1 :UInt32;
}

struct Errand {
  # The request to forward to an upstream engine (`ForwardedRequest` in upstream.hpp).
  isChat @0 :Bool;
  fields @1 :Text;
  adapter @2 :Text;
  streams @3 :Bool;
  isExact @4 :Bool;
  isSalted @5 :Bool;
  namesASlot @6 :Bool;
  contextTokens @7 :UInt32;
  needsMaxTokens @8 :Bool;
  traceparent @9 :Text;
  tracestate @10 :Text;
  countsOverflow @11 :Bool;
}

struct Grammar {
  # As in grammar.hpp.
  nodes @0 :List(Node);
  edges @1 :List(Edge);
  start @2 :UInt32;
  markers @3 :List(UInt32);
  mustClose @4 :Bool;
  # Unused. An ordinal cannot be removed.

  struct Node {
    firstEdge @0 :UInt32;
    distance @1 :UInt32;
    takesPlainText @2 :Bool;
  }

  struct Edge {
    first @0 :UInt8;
    last @1 :UInt8;
    rule @2 :UInt32;
    target @3 :UInt32;
  }
}

struct Guidance {
  # The router's hints to the worker (`RoutingHints`).
  callClass @0 :Int8 = -1;
  # Negative for the flow's own.
  flowServiceS @1 :Float64;
  isGuest @2 :Bool;
  sources @3 :List(BlockRange);
  route @4 :RouteReport;
  prefiller @5 :Prefiller;
  knownBlocks @6 :UInt32;
}

struct Prefiller {
  # The prefill worker of a disaggregated job (`RemotePrefillTarget`).
  worker @0 :Address;
  sources @1 :List(BlockRange);
}

struct BlockRange {
  first @0 :UInt32;
  blocks @1 :UInt32;
  peers @2 :List(Address);
  union {
    notPooled @3 :Void;
    pooled @4 :Tier;
  }
  checkpoint @5 :UInt32;
}

struct Prefetch {
  # Any actor to any router, as a request that `Prefetched` answers: bring these blocks to a worker's device, from
  # wherever they are cached. Nothing is computed, and nothing that is running gives way. The router asks the worker
  # with the same message.
  model @0 :Text;
  worker @1 :Text;
  # A name; or empty, for the worker that a call with this prefix would go to now.
  keys @2 :List(BlockKey);
  # A chain, from its first block.
  retentionS @3 :UInt32;
  quota @4 :Quota;
  guidance @5 :Guidance;
}

struct Prefetched {
  const lane :Lane = control;

  worker @0 :Text;
  cachedTokens @1 :List(UInt32);
  # What is on its device now, by where it came from.
}

struct WarmUp {
  # A new worker to each router, as a request that `Done` answers once the router has had it prefetch the prefixes
  # that new sessions have most often begun with.
  const lane :Lane = control;
  format @0 :UInt64;
  # Only routers of the previous protocol version read it.
  blocks @1 :UInt32;
  # The most that it wants.
}

struct Enquire {
  # A load query. To a worker, as a request that its `LoadEvent` answers.
  const lane :Lane = control;
}

struct BacklogEvent {
  # Published by a router when it learns of a model, and a few times a second while its jobs change. Each
  # replaces the one before.
  models @0 :List(Backlog);
}

struct Backlog {
  model @0 :Text;
  queued @1 :List(UInt32);
  running @2 :List(UInt32);
  queuedTokens @3 :UInt64;
  activeFlows @4 :UInt32;
  # Those with a call that is queued or running.
  idleFlows @5 :UInt32;
  # Those with none, whose service is remembered.
}

struct Assigned {
  # Router to session. The worker's first `Progress` may arrive before it.
  const lane :Lane = control;

  worker @0 :Address;
}

struct Progress {
  # Worker to session, at most one for each step. The session answers one of a stale attempt with `Cancel`.
  const lane :Lane = stream;

  id @0 :AttemptId;
  position @1 :UInt32;
  tokens @2 :List(SampledToken);
  finish @3 :Finish;
  cachedTokens @4 :List(UInt32);
  worker @5 :Text;
  deviceS @6 :Float64;
  prelude @7 :Prelude;
}

struct Prelude {
  # First-token metadata: the route, and where the TTFT went (`FirstTokenInfo`).
  route @0 :RouteReport;
  queueS @1 :Float64;
  fetchS @2 :Float64;
  prefillS @3 :Float64;
  blockTokens @4 :UInt32;
  passedOverTokens @5 :UInt32;
  knownTokens @6 :UInt32;
}

struct Filled {
  # Remote prefill progress, from the prefill worker to the decode worker after each step: this many leading blocks can
  # be fetched now. A lower figure than before, or one for a job that has gone, is ignored.
  const lane :Lane = stream;

  id @0 :AttemptId;
  blocks @1 :UInt32;
  deviceS @2 :Float64;
  # What that step took.
}

struct Rejected {
  # Worker to session: the job is not valid for this model, or the worker does not have it.
  const lane :Lane = stream;

  id @0 :AttemptId;
  error @1 :Error;
  contextTokens @2 :UInt32;
  promptTokens @3 :UInt32;
  # An upstream's. The second is 0 unless its engine has counted a prompt that overflowed.
}

struct Credit {
  # Session to worker: the reply may grow to this many tokens. A lower figure than before is ignored.
  # For a job that the worker does not have, the answer is `Rejected`; so a session sends one when it is
  # assigned, in case the worker dropped the job while it could not reach the session.
  const lane :Lane = control;

  id @0 :AttemptId;
  tokens @1 :UInt32;
}

struct Cancel {
  # Session to router or worker. It may overtake its `Generate`, so one that finds nothing is remembered.
  const lane :Lane = control;

  id @0 :AttemptId;
}

struct LoadEvent {
  # Published by a worker whenever its load changes. Each replaces the one before.
  format @0 :UInt64;
  blockTokens @1 :UInt32;
  pageBytes @2 :UInt64;
  pages @3 :UInt32;
  hostPages @4 :UInt32;
  contextTokens @5 :UInt32;
  # 0 while the worker warms up or drains.
  maxSequences @6 :UInt32;
  stepTokens @7 :UInt32;
  sequences @8 :UInt32;
  claimedPages @9 :UInt32;
  prefillTokens @10 :UInt32;
  interactivePrefillTokens @11 :UInt32;
  prefillS @12 :Float64;
  decodeS @13 :Float64;
  cost @14 :StepCost;
  fetchS @15 :List(Float64);
  steps @16 :UInt64;
  computedPromptTokens @17 :UInt64;
  generatedTokens @18 :UInt64;
  preemptions @19 :UInt64;
  evictions @20 :UInt64;
  hostEvictions @21 :UInt64;
  fetchedTokens @22 :List(UInt64);
  missedBlocks @23 :UInt64;
  damagedBlocks @24 :UInt64;
  savedBlocks @25 :UInt64;
  shedBlocks @26 :UInt64;

  jobs @27 :List(JobReport);
  # Job updates since the last event. A router adds a job to the load itself until it is first named here.

  waitingSequences @28 :UInt32;
  isPaused @29 :Bool;
  role @30 :Role;
  guessedTokens @31 :UInt64;
  rightGuesses @32 :UInt64;
  delegatedTokens @33 :UInt64;
  failedDelegations @34 :UInt64;
  isWarming @35 :Bool;
  isDraining @36 :Bool;
  inheritedBlocks @37 :UInt64;
  heldPages @38 :UInt32;
  heldHostPages @39 :UInt32;
  peerFetch @40 :Bool = true;
  interleavedPrefill @41 :Bool = true;
  isUpstream @42 :Bool;
  windowPages @43 :UInt32;
  windowBlocks @44 :UInt32;
  statePages @45 :UInt32;
  savedCheckpoints @46 :UInt64;

  enum Role {
    mixed @0;
    prefill @1;
    decode @2;
  }
}

struct StepCost {
  stepS @0 :Float64;
  tokenS @1 :Float64;
  promptAttentionS @2 :Float64;
  decodeAttentionS @3 :Float64;
  decodeExpertsS @4 :Float64;
}

struct JobReport {
  id @0 :AttemptId;
  stage @1 :Stage;
  serviceS @2 :Float64;
  generatedTokens @3 :UInt32;

  enum Stage {
    received @0;
    prefilled @1;
    ended @2;
  }
}

struct AttemptId {
  call @0 :UInt64;
  choice @1 :UInt32;
  attempt @2 :UInt32;
}

struct SampledToken {
  token @0 :UInt32;
  logprob @1 :Float32;
  top @2 :List(TokenValue);
}
