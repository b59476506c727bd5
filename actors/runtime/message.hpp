#pragma once

#include <capnp/message.h>

#include <array>
#include <concepts>
#include <memory>
#include <span>

#include "schema/codec/wire.hpp"
#include "schema/ids.hpp"
#include "schema/util/lane_queue.hpp"
#include "transport/bulk.hpp"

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
    Message message(capnp::typeId<Type>(), lane_of<Type>());
    message.adopt(builder);
    return message;
  }

  template <class Type>
  static Message of() {
    return of<Type>([](auto) {});
  }

  static Message of(const Error& error);

  /// Checks and copies bytes from outside. Throws an `Error` if they are not one valid Cap'n Proto struct.
  static Message parse(uint64_t type, std::span<const std::byte> bytes);

  /// A copy, in the same envelope, whose struct `change` has altered through its builder.
  template <class Type>
  Message edited(std::invocable<typename Type::Builder> auto change) const {
    capnp::MallocMessageBuilder builder;
    builder.setRoot(as<Type>());
    change(builder.getRoot<Type>());
    Message copy = *this;
    copy.adopt(builder);
    return copy;
  }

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
    return capnp::readMessageUnchecked<Type>(reinterpret_cast<const capnp::word*>(words_.get()));
  }

  std::span<const std::byte> bytes() const { return std::as_bytes(std::span(words_.get(), word_count_)); }

  std::shared_ptr<const void> bytes_owner() const { return words_; }

  Lane lane = Lane::data;
  Flow flow;
  Address sender;
  /// If not 0, the sender waits for a reply under this number.
  uint64_t request = 0;
  /// If not 0, this is the reply to the receiver's request of this number.
  uint64_t reply_to = 0;
  /// Memory that goes with it, uncopied. Across nodes, other messages may overtake one that has some.
  Bulk bulk;

 private:
  /// Most messages fit this much of the stack while they are built.
  static constexpr size_t scratch_words = 32;

  Message(uint64_t type, Lane its_lane) : lane(its_lane), type_(type) {}

  void adopt(capnp::MessageBuilder& builder);
  kj::ArrayPtr<capnp::word> allocate(size_t words);

  template <class Type>
  static constexpr Lane lane_of() {
    if constexpr (requires { Type::LANE; }) return static_cast<Lane>(Type::LANE);
    return Lane::data;
  }

  uint64_t type_;
  /// One segment whose pointers are all in bounds, so it is read with no checks and no state.
  std::shared_ptr<uint64_t[]> words_;  // NOLINT(modernize-avoid-c-arrays): one allocation for both
  size_t word_count_ = 0;
};

}  // namespace reprise
