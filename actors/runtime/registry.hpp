#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "actors/runtime/member.hpp"

namespace reprise {

/// A directory of the actors that have each role, and of the watchers of each role.
class Registry {
 public:
  /// Returns the watchers to tell.
  std::vector<Address> add(const Member& member);
  void watch(std::string_view role, const Address& watcher);
  /// Forgets an actor, as a member and as a watcher.
  void remove(const Address& actor);
  void remove_node(NodeId node);

  /// Sorted by name. An empty role gives all.
  std::vector<Member> members(std::string_view role) const;

 private:
  /// By role.
  std::map<std::string, std::map<Address, Member>, std::less<>> members_;
  std::map<std::string, std::set<Address>, std::less<>> watchers_;
};

}  // namespace reprise
