#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <string>
#include <utility>

#include "apps/net/http.hpp"
#include "schema/util/json.hpp"

namespace reprise {

/// A long name is cut, and told from others by a hash, so that what is remembered of it is bounded.
std::string bounded_name(std::string_view name);

/// Which agent a request says that it is from. Clients choose these names, so they count only within a
/// tenant.
struct Lineage {
  /// Reads the first client's convention that the request follows. What is malformed is passed over.
  static Lineage read(const HttpRequest& request, const Json& body);

  /// This agent's conversation. Empty if the prompt must tell.
  std::string session;
  /// The session that started this one, or one further up. Empty for a root.
  std::string parent;
  /// A flow that a proxy has named, which outranks the root session.
  std::string flow;
  /// The session will make no more calls.
  bool is_last = false;
};

/// Finds the root of a tree of agents, of which each may name only its parent.
class Ancestry {
 public:
  /// The name of the root session, or nothing if `lineage` names none. Notes it for this agent's children.
  std::string root_of(uint64_t tenant, const Lineage& lineage);

 private:
  /// A tenant, and the hash of a session's name.
  using Key = std::pair<uint64_t, uint64_t>;

  struct SubAgent {
    Key key;
    std::string root;
  };

  /// The least recently heard of first.
  std::list<SubAgent> order_;
  std::map<Key, std::list<SubAgent>::iterator> by_key_;
};

}  // namespace reprise
