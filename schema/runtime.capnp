@0xe397df4777bdae12;
# What every actor may send or receive, whatever its type.
#
# Any struct can be a message. One that declares `const lane :Lane` queues in that lane; the rest are `data`.
# A message's sender, its flow and the request that it answers travel beside it, not in it.

$import "/capnp/c++.capnp".namespace("reprise::wire");

enum Lane {
  # See lane_queue.hpp.
  data @0;
  stream @1;
  control @2;
}

struct Address {
  node @0 :UInt64;
  actor @1 :UInt64;
}

struct Error {
  # The reply to any request that failed.
  const lane :Lane = control;

  remedy @0 :Remedy;
  message @1 :Text;
  code @2 :Text;
  param @3 :Text;
  retryAfterMs @4 :UInt32;

  enum Remedy {
    fixRequest @0;
    backOff @1;
    retryElsewhere @2;
    reportBug @3;
  }
}

struct Done {
  # The reply to a request that has nothing more to say.
  const lane :Lane = control;
}

struct Down {
  # From the runtime to each watcher, once: the sender has ended, or its node was lost. It may overtake the
  # sender's last messages.
  const lane :Lane = control;
}

struct Monitor {
  # Runtime to runtime: send `Down` when this actor of yours ends, or no longer. It lapses with the link.
  const lane :Lane = control;

  actor @0 :UInt64;
  wanted @1 :Bool;
}

struct Joined {
  # From the runtime to those that watch a role, and to other nodes' runtimes: the sender has taken the role. A
  # repeat means nothing new, unless a `Down` came between: then the sender's node can be reached again.
  const lane :Lane = control;

  role @0 :Text;
  name @1 :Text;
  model @2 :Text;
  textDigest @3 :UInt64;
}

struct Subscribe {
  # To any actor that publishes events. A repeat changes nothing, but is answered with the present state again.
  const lane :Lane = control;

  type @0 :UInt64;
  # The Cap'n Proto id of the event's struct.

  lossless @1 :Bool;
  # Events go in the control lane. Only for subscribers that always keep up; others lose events when they lag.
}
