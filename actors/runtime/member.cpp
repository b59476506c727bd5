#include "actors/runtime/member.hpp"

namespace reprise {

Message introduction_of(const Member& member) {
  Message joined = Message::of<wire::Joined>([&](auto out) {
    out.setRole(wire::text(member.role));
    out.setName(wire::text(member.name));
    out.setModel(wire::text(member.model));
    out.setTextDigest(member.text_digest);
  });
  joined.sender = member.address;
  return joined;
}

Member member_in(const Message& introduction) {
  const auto joined = introduction.as<wire::Joined>();
  return {joined.getRole(), joined.getName(), joined.getModel(), introduction.sender, joined.getTextDigest()};
}

}  // namespace reprise
