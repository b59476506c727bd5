#pragma once

#include <capnp/message.h>

#include <array>
#include <concepts>
#include <memory>
#include <span>

#include "schema/ids.hpp"
#include "schema/lane_queue.hpp"
#include "schema/wire.hpp"

namespace reprise {

/// An immutable Cap'n Proto struct in an envelope. Copies share the struct.
class Message {
 public:
  /// Builds a `Type` by calling `fill` with its builder.
  template <class Type>
  static Message of(std::invocable<typename Type::Builder> auto fill) {
    std::array<capnp::word, scratch_words> scratch{};
    capnp::MallocMessageBuilder builder(kj::arrayPtr(scratch.data(), scratch.size()));
    fill(builder.initRoot<Type>());
    return {capnp::typeId<Type>(), lane_of<Type>(), builder};
  }

  template <class Type>
  static Message of() {
    return of<Type>([](auto) {});
  }

  static Message of(const Error& error);

  /// The Cap'n Proto id of the struct's type.
  uint64_t type() const { return type_; }

  template <class Type>
  bool is() const {
    return type_ == capnp::typeId<Type>();
  }

  /// The reader is valid while any copy of this message lives.
  template <class Type>
  Type::Reader as() const {
    ensure(is<Type>(), "a message is read as the type that it has");
    return capnp::readMessageUnchecked<Type>(words_.get());
  }

  std::span<const std::byte> bytes() const { return std::as_bytes(std::span(words_.get(), word_count_)); }

  Lane lane = Lane::data;
  Flow flow;
  Address sender;
  /// If not 0, the sender waits for a reply under this number.
  uint64_t request = 0;
  /// If not 0, this is the reply to the receiver's request of this number.
  uint64_t reply_to = 0;

 private:
  /// Most messages fit this much of the stack while they are built.
  static constexpr size_t scratch_words = 32;

  Message(uint64_t type, Lane its_lane, capnp::MessageBuilder& builder);

  template <class Type>
  static constexpr Lane lane_of() {
    if constexpr (requires { Type::LANE; }) return static_cast<Lane>(Type::LANE);
    return Lane::data;
  }

  uint64_t type_;
  /// One segment whose pointers are all in bounds, so it is read with no checks and no state.
  std::shared_ptr<capnp::word[]> words_;  // NOLINT(modernize-avoid-c-arrays): one allocation for both
  size_t word_count_ = 0;
};

}  // namespace reprise
