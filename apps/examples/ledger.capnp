@0xd33c4b85670303a0;

$import "/capnp/c++.capnp".namespace("ledger");

using import "/schema/runtime.capnp".Lane;

struct Query {
  # A request. The reply is `Totals`.
}

struct Totals {
  const lane :Lane = control;

  calls @0 :UInt64;
  cost @1 :Float64;
  blocksStored @2 :UInt64;
  mostSequences @3 :UInt32;
}
