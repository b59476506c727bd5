@0x9d4b7c1e52a3f680;
# What only upstream engines need. Fields mean what they do in upstream.hpp.

$import "/capnp/c++.capnp".namespace("reprise::wire");

using import "job.capnp".AttemptId;
using import "job.capnp".Prelude;
using import "runtime.capnp".Lane;

struct Relayed {
  # Upstream worker to session: the next part of an engine's reply. Each but the last takes one of the job's credits. A
  # reply that fails ends with `Rejected`, which is retried only if no `Relayed` came before it.
  const lane :Lane = stream;

  id @0 :AttemptId;
  position @1 :UInt32;
  # How many came before it.
  events @2 :Data;
  # Whole server-sent events.
  prelude @3 :Prelude;
  # Only in the first.
  receipt @4 :Receipt;
  # Only in the last.
}

struct Receipt {
  # The usage and final body of an engine's reply (`UpstreamResult`).
  worker @0 :Text;
  closing @1 :Data;
  promptTokens @2 :UInt32;
  completionTokens @3 :UInt32;
  reasoningTokens @4 :UInt32;
  cachedTokens @5 :Int64 = -1;
  # Negative if the engine did not say.
  predictedTokens @6 :List(UInt32);
  engineBlockTokens @7 :UInt32;
  deviceS @8 :Float64;
  writtenTokens @9 :Int64 = -1;
  contextTokens @10 :UInt32;
  lacksFinishReason @11 :Bool;
}

struct TraitsEvent {
  # An upstream's context length, adapters and features, published whenever they change. Each replaces the one before.
  contextTokens @0 :UInt32;
  tokenizer @1 :Text;
  adapters @2 :List(Text);
  takesLateSystem @3 :Bool;
  takesImages @4 :Bool = true;
  takesNamedTool @5 :Bool = true;
  budgetField @6 :Text;
}

struct RosterEvent {
  # The list of upstreams, published by discovery (the `keeper` role) whenever it changes. Each replaces the one before.
  upstreams @0 :List(Upstream);

  struct Upstream {
    url @0 :Text;
    models @1 :List(Text);
    isServing @2 :Bool;
  }
}

struct CountTokens {
  # To an upstream worker, as a request that `TokenCount` answers. The bulk memory is a request for its engine.
}

struct TokenCount {
  const lane :Lane = control;

  tokens @0 :UInt32;
}

struct Describe {
  # A status query. To an upstream worker or to discovery, as a request that `Description` answers.
  const lane :Lane = control;
}

struct Description {
  const lane :Lane = control;

  json @0 :Text;
  # An object, as `status` shows it.
}

struct Retire {
  # Discovery to upstream worker: take no more jobs, and end after the last.
  const lane :Lane = control;
}

struct Ejected {
  # Upstream worker to discovery: its engine has failed a health check, so it has retired.
  const lane :Lane = control;

  reason @0 :Text;
}
