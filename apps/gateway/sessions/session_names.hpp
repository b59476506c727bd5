#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <string>
#include <utility>

#include "apps/net/http.hpp"
#include "schema/util/json.hpp"

namespace reprise {

/// Truncates a long name and appends its hash, so that it stays distinct and takes bounded memory.
std::string bounded_name(std::string_view name);

/// The names that a request gives for its session, parent session and flow. Clients choose them, so they
/// count only within a tenant.
struct SessionNames {
  /// Tries each client's convention in turn, and takes the first that matches. Malformed values are ignored.
  static SessionNames read(const HttpRequest& request, const Json& body);

  /// Empty if the session must be inferred from the prompt.
  std::string session;
  /// The session that started this one, or one further up. Empty for a root.
  std::string parent;
  /// The flow that a proxy named. It takes precedence over the root session.
  std::string flow;
  /// The session will make no more calls.
  bool is_last = false;
};

/// An LRU map from sub-agents' sessions to their root session, for clients that name only the parent.
class SessionTree {
 public:
  /// Returns the root session's name, or empty if the request names none. Remembers it for this session's
  /// children.
  std::string root_of(uint64_t tenant, const SessionNames& session_names);

 private:
  /// A tenant, and the hash of a session's name.
  using Key = std::pair<uint64_t, uint64_t>;

  struct SubAgent {
    Key key;
    std::string root;
  };

  /// Least recently used first.
  std::list<SubAgent> order_;
  std::map<Key, std::list<SubAgent>::iterator> by_key_;
};

}  // namespace reprise
