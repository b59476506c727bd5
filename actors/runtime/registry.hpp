#pragma once

#include <algorithm>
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
  std::vector<Address> add(const Member& member) {
    members_[member.role].insert_or_assign(member.address, member);
    const auto found = watchers_.find(member.role);
    if (found == watchers_.end()) return {};
    return {found->second.begin(), found->second.end()};
  }

  void watch(std::string_view role, const Address& watcher) { watchers_[std::string(role)].insert(watcher); }

  /// Forgets an actor, as a member and as a watcher.
  void remove(const Address& actor) {
    for (auto& [role, members] : members_) members.erase(actor);
    for (auto& [role, watchers] : watchers_) watchers.erase(actor);
  }

  void remove_node(NodeId node) {
    for (auto& [role, members] : members_)
      std::erase_if(members, [&](const auto& entry) { return entry.first.node == node; });
  }

  /// Sorted by name. An empty role gives all.
  std::vector<Member> members(std::string_view role) const {
    std::vector<Member> found;
    for (const auto& [its_role, members] : members_) {
      if (!role.empty() && its_role != role) continue;
      for (const auto& [address, member] : members) found.push_back(member);
    }
    std::ranges::stable_sort(found, {}, &Member::name);
    return found;
  }

 private:
  /// By role.
  std::map<std::string, std::map<Address, Member>, std::less<>> members_;
  std::map<std::string, std::set<Address>, std::less<>> watchers_;
};

}  // namespace reprise
