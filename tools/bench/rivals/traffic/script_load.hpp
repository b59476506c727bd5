#pragma once

#include <cstdint>
#include <filesystem>

/// Replays request bodies from a script, byte for byte. `reprise bench` cannot do this job: the load shares
/// one core with the mock engines and must still saturate the router, so it parses no JSON and no events.
///
/// A script has one paragraph for each connection. Each line of it is a request: the number of bytes to keep
/// of the connection's last body, a space, and the rest of this body. A connection sends them in order.
namespace reprise::traffic {

/// Runs a script to its end, and prints a line of JSON. A failed call is an error.
void run_script(uint16_t port, const std::filesystem::path& script);

/// Opens the streams, with few at a time awaiting a first token. Prints how many are open once all are, or
/// one has failed, or time is up. It then keeps them open until its standard input ends.
void hold_streams(uint16_t port, const std::filesystem::path& script);

}  // namespace reprise::traffic
