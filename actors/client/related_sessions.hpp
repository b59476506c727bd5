#pragma once

#include <map>
#include <optional>

#include "schema/call.hpp"

namespace reprise {

/// Finds the session to compare a new session's first call with, to explain a cache miss. It prefers one
/// whose last call the new call continues, though something earlier in the prompt changed, and otherwise one
/// with a similar start.
///
/// It reads a few hundred bytes of a call, and keeps only hashes. A false match costs one comparison that
/// finds nothing. Sessions of different tenants never match.
class RelatedSessions {
 public:
  /// Records a call. If it is the session's first, returns a related session, if there is one.
  std::optional<Address> record(const Address& session, const Call& call);
  void forget(const Address& session);

 private:
  /// A tenant, and a hash.
  using Fingerprint = std::pair<uint64_t, uint64_t>;

  struct Fingerprints {
    Fingerprint head;
    Fingerprint tail;
  };

  std::optional<Address> find(const Fingerprint& fingerprint) const;

  std::map<Address, Fingerprints> sessions_;
  /// The last session seen with each fingerprint.
  std::map<Fingerprint, Address> by_fingerprint_;
};

}  // namespace reprise
