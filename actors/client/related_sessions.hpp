#pragma once

#include <map>
#include <optional>

#include "schema/call.hpp"

namespace reprise {

/// Finds the session that a new session's first call should be compared with: the one whose last call it
/// follows on from, though something earlier has changed, or else one that opens alike.
///
/// It reads a few hundred bytes of a call, and keeps only hashes. A wrong guess costs a comparison that finds
/// nothing. Each tenant has its own.
class RelatedSessions {
 public:
  /// Notes a call, and names a relative if it is its session's first.
  std::optional<Address> note(const Address& session, const Call& call);
  void forget(const Address& session);

 private:
  /// A tenant, and a hash.
  using Sign = std::pair<uint64_t, uint64_t>;

  struct Signs {
    Sign opening;
    Sign ending;
  };

  std::optional<Address> find(const Sign& sign) const;

  std::map<Address, Signs> sessions_;
  /// The latest session to have shown each sign.
  std::map<Sign, Address> by_sign_;
};

}  // namespace reprise
