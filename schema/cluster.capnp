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
