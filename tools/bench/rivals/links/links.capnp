@0xd3b1c07a5e94f268;
# The messages of the link benchmark.

$import "/capnp/c++.capnp".namespace("reprise::wire");

struct Note {
  # Four words, about the size of a token's message. The last of each burst is answered with a `Receipt`.

  number @0 :UInt64;
  burst @1 :UInt64;
  third @2 :UInt64;
  fourth @3 :UInt64;
}

struct Receipt {
  notes @0 :UInt64;
  # How many the receiver has had in all.
}
