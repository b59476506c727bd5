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

/// Names memory that a node has set aside for one transfer. Zero names none.
enum class ReceiveBufferId : uint64_t {};

/// A large buffer that travels beside a message without being copied. Copies share it, and it goes back to
/// its pool with the last of them. It must not be written to once it has been sent.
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

  /// Throws an `Error` if they are on a device.
  std::span<std::byte> bytes() const {
    if (is_on_device()) throw Error::invalid("the host cannot use bulk memory that is on a device");
    return bytes_;
  }
  /// For an engine or a network card, which reach either place. They are not to be dereferenced.
  std::span<std::byte> addresses() const { return bytes_; }

  Bulk first(size_t size) const { return {owner_, bytes_.first(size), place_}; }

  /// Where another node is to put it, rather than in its pool. See `Transport::expect_bulk`.
  ReceiveBufferId landing() const { return landing_; }
  void set_landing(ReceiveBufferId landing) { landing_ = landing; }

 private:
  friend class ReceiveBuffers;

  std::shared_ptr<void> owner_;
  std::span<std::byte> bytes_;
  Place place_ = Place::host;
  ReceiveBufferId landing_{};
};

}  // namespace reprise
