#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "schema/error.hpp"

namespace reprise {

/// The id of a buffer that a node has reserved for one incoming transfer. Zero means none.
enum class ReceiveBufferId : uint64_t {};

/// A reference-counted buffer, such as KV blocks, that is sent beside a message without a copy. It returns to
/// its pool when the last reference goes. It must not be written to once it has been sent.
class Bulk {
 public:
  enum class Place : uint8_t { host, device };

  Bulk() = default;
  /// `owner` keeps `bytes` alive.
  Bulk(std::shared_ptr<void> owner, std::span<std::byte> bytes, Place place = Place::host)
      : owner_(std::move(owner)), bytes_(bytes), place_(place) {}

  static Bulk on_heap(size_t size) {
    auto memory = std::make_shared_for_overwrite<std::byte[]>(size);  // NOLINT(modernize-avoid-c-arrays)
    const std::span bytes(memory.get(), size);
    return {std::move(memory), bytes};
  }

  static Bulk of(std::shared_ptr<std::string> text) {
    const std::span bytes = std::as_writable_bytes(std::span(*text));
    return {std::move(text), bytes};
  }

  explicit operator bool() const { return owner_ != nullptr; }
  std::string_view text() const { return {reinterpret_cast<const char*>(bytes().data()), size()}; }
  size_t size() const { return bytes_.size(); }
  Place place() const { return place_; }
  bool is_on_device() const { return place_ == Place::device; }

  /// Throws an `Error` if the memory is on a device.
  std::span<std::byte> bytes() const {
    if (is_on_device()) throw Error::invalid("the host cannot use bulk memory that is on a device");
    return bytes_;
  }
  /// The address range, for an engine or a NIC. Do not dereference it, since it may be on a device.
  std::span<std::byte> addresses() const { return bytes_; }

  Bulk first(size_t size) const { return {owner_, bytes_.first(size), place_}; }

  /// The buffer that the receiver reserved for this data, or zero to use its pool. See
  /// `Transport::expect_bulk`.
  ReceiveBufferId receive_buffer() const { return receive_buffer_; }
  void set_receive_buffer(ReceiveBufferId receive_buffer) { receive_buffer_ = receive_buffer; }

 private:
  friend class ReceiveBuffers;

  std::shared_ptr<void> owner_;
  std::span<std::byte> bytes_;
  Place place_ = Place::host;
  ReceiveBufferId receive_buffer_{};
};

}  // namespace reprise
