@0xdfb8bfc1098c081f;
# To a node's agent, which has the role `node`.

$import "/capnp/c++.capnp".namespace("reprise::wire");

using import "runtime.capnp".Lane;

struct Peers {
  # Agent to agent, when their nodes link: where the sender's other peers listen. The receiver dials them, so a
  # node that knows one member comes to know all.
  const lane :Lane = control;

  addresses @0 :List(Text);
}

struct Leaving {
  # From a node that is stopping. Unless it is in the receiver's cluster file, its address is dialled no more.
  const lane :Lane = control;

  address @0 :Text;
}

struct Inspect {
  # A request that `NodeStatus` answers.
  const lane :Lane = control;
}

struct NodeStatus {
  const lane :Lane = control;

  address @0 :Text;
  links @1 :List(Link);

  struct Link {
    peer @0 :Text;
    medium @1 :Text;
  }
}

struct Shutdown {
  # The node ends its actors and exits. Nothing answers it: the sender sees the agent go down.
  const lane :Lane = control;
}

struct Dismiss {
  # Drains one actor for good. To a node's supervisor or to upstream discovery, as a request that `Done` answers at
  # once. The actor is not restarted, and a node whose last actor has gone exits. A repeat changes nothing.
  const lane :Lane = control;
  name @0 :Text;
  # Empty for all of the node's.
}

struct Drain {
  # Supervisor to an actor, as a request that `Done` answers: take no more work, and finish or hand over what you
  # have. It is ended when it answers, even with an error, or when its time is up.
  const lane :Lane = control;
}

struct ScalerEvent {
  # Published by a scaler on each tick. Each replaces the one before. The counts are of replicas.
  least @0 :UInt32;
  most @1 :UInt32;
  wanted @2 :UInt32;
  serving @3 :UInt32;
  starting @4 :UInt32;
  leaving @5 :UInt32;
  work @6 :Float64;
  # How many the running and queued calls would fill.
  failure @7 :Text;
  # Of the provider's last action, if that failed.
}
