#pragma once

#include <algorithm>
#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

namespace reprise {

/// One run of one node. A node draws a new id each time that it starts, so this is its incarnation too.
enum class NodeId : uint64_t {};

/// Where an actor's messages go. It is a plain value, and never names another actor after this one has ended.
struct Address {
  NodeId node{};
  uint64_t actor = 0;

  explicit operator bool() const { return node != NodeId{}; }
  auto operator<=>(const Address&) const = default;
};

enum class CallClass : uint8_t { interactive, agent, batch };

/// The fair-share weights of a flow's tenant, and of each class within a tenant. They travel with the work,
/// so no queue needs configuring. 0 counts as 1.
struct Weights {
  uint16_t tenant = 1;
  std::array<uint16_t, 3> classes{16, 4, 1};
};

/// The unit of fair sharing. Shares nest in the order of the fields; the default is the cluster's own
/// traffic.
struct Flow {
  uint64_t tenant = 0;
  CallClass call_class = CallClass::interactive;
  uint64_t id = 0;
  /// Not part of the flow's identity, since they may be reloaded while it runs.
  Weights weights;

  double tenant_weight() const { return std::max<double>(weights.tenant, 1); }
  double class_weight() const {
    return std::max<double>(weights.classes.at(std::to_underlying(call_class)), 1);
  }

  bool operator==(const Flow& other) const { return std::is_eq(*this <=> other); }
  std::strong_ordering operator<=>(const Flow& other) const {
    return std::tie(tenant, call_class, id) <=> std::tie(other.tenant, other.call_class, other.id);
  }
};

enum class CallId : uint64_t {};

/// One try at one of a call's choices. A session starts a new attempt when it loses a router or a worker.
struct AttemptId {
  CallId call{};
  uint32_t choice = 0;
  uint32_t attempt = 0;

  auto operator<=>(const AttemptId&) const = default;
};

/// Sixteen hexadecimal digits.
std::string to_string(CallId call);

/// A fast hash that is the same on every node, for deriving ids from names. It is not cryptographic.
uint64_t stable_hash(std::string_view bytes, uint64_t seed = 0);
uint64_t stable_hash(uint64_t value, uint64_t seed);

}  // namespace reprise

template <>
struct std::hash<reprise::Address> {
  size_t operator()(const reprise::Address& address) const noexcept {
    return static_cast<uint64_t>(address.node) ^ address.actor;
  }
};
