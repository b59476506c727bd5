@0xbf73d72d52c0f9a2;
# Between a caller (a gateway or a client actor) and its sessions. Fields mean what they do in call.hpp.

$import "/capnp/c++.capnp".namespace("reprise::wire");

using import "explanation.capnp".Miss;
using import "explanation.capnp".RouteReport;
using import "explanation.capnp".Timing;
using import "runtime.capnp".Address;
using import "runtime.capnp".Error;
using import "runtime.capnp".Lane;

struct Open {
  # Client to its node's session host, as a request that `Opened` answers. The session ends when the sender does.
  # It comes before every call, since the tenant's terms may have been reloaded.
  model @0 :Text;
  tenant @1 :Text;
  # Empty for the cluster's own work.
  termsOnly @2 :Bool;
  # The sender has its session already.
}

struct Opened {
  const lane :Lane = control;

  session @0 :Address;
  model @1 :Text;
  # Both are absent if only the terms were asked for.
  terms @2 :Terms;

  struct Terms {
    # A tenant's weights and quotas (`Tenant` in tenant.hpp).
    id @0 :UInt64;
    weight @1 :UInt16;
    classWeights @2 :List(UInt16);
    highestClass @3 :UInt8;
    quota @4 :Quota;
    cacheScope @5 :Text;
  }
}

struct Submit {
  # Caller to session, as a request. The reply is `Done` once the prompt is encoded. Then come `Delta`s, and
  # exactly one `Ended`.
  call @0 :UInt64;
  cacheScope @1 :Text;
  cacheSalt @2 :Text;
  prompt :union {
    chat @3 :Chat;
    text @4 :Text;
    tokens @5 :List(UInt32);
  }
  sampling @6 :Sampling;
  maxTokens @7 :UInt32;
  choices @8 :UInt32;
  stop @9 :List(Text);
  stopTokens @10 :List(UInt32);
  ignoreEos @11 :Bool;
  quota @12 :Quota;
  classIsGuess @13 :Bool;
  retentionS @14 :Int32 = -1;
  # Negative for no hint.
  prefetch :union {
    no @15 :Void;
    worker @16 :Text;
    # Generate nothing: bring the prompt's cached blocks to this worker, as `Prefetch` in job.capnp does.
  }
  toolChoice @17 :ToolChoice;
  parallelToolCalls @18 :Bool = true;
  responseSchema @19 :Text;
  relative @20 :Address;
  # With a session's first call: another of the caller's sessions, whose last call this one resembles.
  forwarding @21 :Forwarding;
  wantsMarks @22 :Bool;
  responseGrammar @23 :TextGrammar;
  # Absent if there is none.
  toolGrammars @24 :List(ToolGrammar);
  minTokens @25 :UInt32;
}

struct TextGrammar {
  syntax @0 :Syntax;
  definition @1 :Text;

  enum Syntax {
    choice @0;
    regex @1;
    gbnf @2;
    lark @3;
  }
}

struct ToolGrammar {
  tool @0 :Text;
  input @1 :TextGrammar;
}

struct Forwarding {
  # The body of a passthrough call is the bulk memory.
  adapter @0 :Text;
  isVerbatim @1 :Bool;
  streams @2 :Bool;
  namesASlot @3 :Bool;
  fields @4 :Text;
  traceparent @5 :Text;
  tracestate @6 :Text;
}

struct Recall {
  # Asks a related session for its previous call, to explain a first call's cache miss. `Recalled` answers it.
  const lane :Lane = control;
}

struct Recalled {
  # The last call of a session, which is told only to a session of the same tenant.
  const lane :Lane = control;

  submit @0 :Submit;
  model @1 :Text;
  unixS @2 :Int64;
  promptTokens @3 :UInt32;
}

struct ToolChoice {
  mode @0 :Mode;
  name @1 :Text;

  enum Mode {
    automatic @0;
    none @1;
    required @2;
  }
}

struct Quota {
  calls @0 :UInt32;
  tokensPerMinute @1 :UInt64;
  cacheShare @2 :Float32 = 1;
}

struct Delta {
  # Session to caller, in order. One for a call that the caller has cancelled is dropped.
  const lane :Lane = stream;

  call @0 :UInt64;
  choice @1 :UInt32;
  text @2 :Text;
  logprobs @3 :List(TokenReport);
  finish @4 :Finish;
  reasoning @5 :Text;
  toolCalls @6 :List(ToolCall);
  stopString @7 :Text;
  promptTokens @8 :UInt32;
  cachedTokens @9 :UInt32;
  verbatim @10 :Data;
  isContextFull @11 :Bool;
  heldBytes @12 :UInt32;

  struct ToolCall {
    index @0 :UInt32;
    name @1 :Text;
    arguments @2 :Text;
    engineId @3 :Text;
  }
}

struct Ended {
  # Session to caller, after the call's last `Delta`.
  const lane :Lane = stream;

  call @0 :UInt64;
  union {
    usage @1 :Usage;
    error @2 :Error;
  }
}

struct Spent {
  # Partial usage, from session to caller: what a call had used when it failed or was cancelled, if it had a token by
  # then. It may come before or after `Ended`.
  const lane :Lane = control;

  call @0 :UInt64;
  usage @1 :Usage;
}

struct Consumed {
  # Flow control, from caller to session: the client has read this many deltas in all. A call whose client lags is
  # paused.
  const lane :Lane = control;

  call @0 :UInt64;
  deltas @1 :UInt32;
}

struct Abandon {
  # Cancels a call. Caller to session. Nothing answers it, and it may overtake its `Submit`.
  const lane :Lane = control;

  call @0 :UInt64;
}

struct Close {
  # Caller to session: abandon every call, and end.
  const lane :Lane = control;
}

struct CallEvent {
  # Published by a caller when one of its calls ends. It holds no text of the prompt or the reply.
  call @0 :UInt64;
  model @1 :Text;
  seconds @2 :Float64;
  firstDeltaSeconds @3 :Float64;
  union {
    usage @4 :Usage;
    error @5 :Text;
    # The error's code, which may be empty.
    cancelled @6 :Void;
  }
}

struct CallReport {
  # Published by a gateway, for the other gateways, when one of its calls ends. As in apps/gateway/usage/call_report.hpp.
  id @0 :UInt64;
  model @1 :Text;
  tenant @2 :Text;
  callClass @3 :UInt8;
  task @4 :UInt64;
  taskName @5 :Text;
  session @6 :UInt64;
  sessionName @7 :Text;
  endsTask @8 :Bool;
  beganNs @9 :Int64;
  seconds @10 :Float64;
  firstTokenS @11 :Float64;
  status @12 :UInt8;
  usage @13 :Usage;
}

struct Chat {
  messages @0 :List(Message);
  tools @1 :Text;
  variables @2 :Text;
  addGenerationPrompt @3 :Bool;
  continueFinalMessage @4 :Bool;

  struct Message {
    role @0 :Role;
    content @1 :Text;
    name @2 :Text;
    reasoning @3 :Text;
    toolCallId @4 :Text;
    toolCalls @5 :List(ToolCall);
    attachments @6 :List(Attachment);
  }

  struct Attachment {
    at @0 :UInt32;
    part @1 :Text;
  }

  struct ToolCall {
    id @0 :Text;
    name @1 :Text;
    arguments @2 :Text;
  }

  enum Role {
    system @0;
    user @1;
    assistant @2;
    tool @3;
  }
}

struct Sampling {
  logitBias @0 :List(TokenValue);
  repetitionPenalty @1 :Float32 = 1;
  frequencyPenalty @2 :Float32;
  presencePenalty @3 :Float32;
  temperature @4 :Float32 = 1;
  topK @5 :UInt32;
  topP @6 :Float32 = 1;
  minP @7 :Float32;
  seed @8 :UInt64;
  logprobs @9 :Bool;
  topLogprobs @10 :UInt32;
}

struct TokenValue {
  token @0 :UInt32;
  value @1 :Float32;
}

struct TokenReport {
  chosen @0 :Odds;
  top @1 :List(Odds);

  struct Odds {
    # A token and its log-probability (`TokenLogprob`).
    bytes @0 :Data;
    logprob @1 :Float32;
  }
}

enum Finish {
  none @0;
  stop @1;
  length @2;
  toolCalls @3;
  filtered @4;
}

struct Usage {
  promptTokens @0 :UInt32;
  cachedTokens @1 :UInt32;
  completionTokens @2 :UInt32;
  tokenizedBytes @3 :UInt32;
  hashedBlocks @4 :UInt32;
  worker @5 :Text;
  cachedByTier @6 :List(UInt32);
  reasoningTokens @7 :UInt32;
  miss @8 :Miss;
  route @9 :RouteReport;
  timing @10 :Timing;
  deviceS @11 :Float64;
  footprint @12 :Footprint;
  writtenTokens @13 :Int64 = -1;
  # Negative if it is not known.
}

struct Footprint {
  # A prompt's length and its overlap with the previous prompt (`PromptShape`).
  tokens @0 :UInt32;
  previousTokens @1 :UInt32;
  sharedTokens @2 :UInt32;
  marks @3 :List(UInt32);
}
