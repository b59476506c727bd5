@0xe32ba57459a04662;
# Between sessions, routers and workers. Fields mean what they do in job.hpp.

$import "/capnp/c++.capnp".namespace("reprise::wire");

using import "call.capnp".Finish;
using import "call.capnp".Sampling;
using import "call.capnp".TokenValue;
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
  source @12 :Address;
  # Set by the router: a worker to fetch the missing prefix from, before computing the rest.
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
  cachedTokens @4 :UInt32;
  worker @5 :Text;
  peerTokens @6 :UInt32;
}

struct Rejected {
  # Worker to session: the job is not valid for this model, or the worker does not have it.
  const lane :Lane = stream;

  id @0 :AttemptId;
  error @1 :Error;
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

struct Fetch {
  # Worker to worker, as a request that `Blocks` answers.
  format @0 :UInt64;
  keys @1 :List(BlockKey);
}

struct Blocks {
  # As many of the leading blocks as the source holds. Their pages are the message's bulk memory, end to end.
  const lane :Lane = control;

  checksums @0 :List(UInt64);
}

struct BlockEvent {
  # Published by a worker, before the `Progress` of the step that caused it. Events are numbered without gaps;
  # a subscriber that sees one subscribes again, and gets a snapshot.
  number @0 :UInt64;
  snapshot @1 :Bool;
  # `stored` is everything that the worker holds, as of event `number`.
  format @2 :UInt64;
  stored @3 :List(BlockKey);
  removed @4 :List(BlockKey);
}

struct LoadEvent {
  # Published by a worker whenever its load changes. Each replaces the one before.
  blockTokens @0 :UInt32;
  pages @1 :UInt32;
  contextTokens @2 :UInt32;
  maxSequences @3 :UInt32;
  stepTokens @4 :UInt32;
  sequences @5 :UInt32;
  claimedPages @6 :UInt32;
  prefillTokens @7 :UInt32;
  prefillTokensPerS @8 :Float64;
  computedPromptTokens @9 :UInt64;
  generatedTokens @10 :UInt64;
  preemptions @11 :UInt64;
  evictions @12 :UInt64;

  received @13 :List(AttemptId);
  # The jobs that arrived since the last event. A router counts a job itself until it is named here.
}

struct AttemptId {
  call @0 :UInt64;
  choice @1 :UInt32;
  attempt @2 :UInt32;
}

struct BlockKey {
  low @0 :UInt64;
  high @1 :UInt64;
}

struct SampledToken {
  token @0 :UInt32;
  logprob @1 :Float32;
  top @2 :List(TokenValue);
}
