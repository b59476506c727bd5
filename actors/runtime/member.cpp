#include "actors/runtime/member.hpp"

namespace reprise {

Message joined_message(const Member& member) {
  Message joined = Message::of<wire::Joined>([&](auto out) {
    out.setRole(wire::text(member.role));
    out.setName(wire::text(member.name));
    out.setModel(wire::text(member.model));
    out.setTextDigest(member.text_digest);
  });
  joined.sender = member.address;
  return joined;
}

Member parse_joined(const Message& message) {
  const auto joined = message.as<wire::Joined>();
  return {joined.getRole(), joined.getName(), joined.getModel(), message.sender, joined.getTextDigest()};
}

}  // namespace reprise
