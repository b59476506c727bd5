#include "actors/runtime/registry.hpp"

#include <algorithm>

namespace reprise {

std::vector<Address> Registry::add(const Member& member) {
  members_[member.role].insert_or_assign(member.address, member);
  const auto found = watchers_.find(member.role);
  if (found == watchers_.end()) return {};
  return {found->second.begin(), found->second.end()};
}

void Registry::watch(std::string_view role, const Address& watcher) {
  watchers_[std::string(role)].insert(watcher);
}

void Registry::remove(const Address& actor) {
  for (auto& [role, members] : members_) members.erase(actor);
  for (auto& [role, watchers] : watchers_) watchers.erase(actor);
}

void Registry::remove_node(NodeId node) {
  for (auto& [role, members] : members_)
    std::erase_if(members, [&](const auto& entry) { return entry.first.node == node; });
}

std::vector<Member> Registry::members(std::string_view role) const {
  std::vector<Member> found;
  for (const auto& [its_role, members] : members_) {
    if (!role.empty() && its_role != role) continue;
    for (const auto& [address, member] : members) found.push_back(member);
  }
  std::ranges::stable_sort(found, {}, &Member::name);
  return found;
}

}  // namespace reprise
