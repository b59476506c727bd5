#pragma once

#include <bit>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>

#include "schema/error.hpp"
#include "transport/link/link_driver.hpp"

namespace reprise::link {

static_assert(std::endian::native == std::endian::little, "values travel as they lie in memory");

/// A type with no padding. Padding would send stale memory to the peer.
template <class Value>
concept Unpadded = std::has_unique_object_representations_v<Value>;

inline void append_bytes(Bytes& bytes, ByteView more) {
  bytes.insert(bytes.end(), more.begin(), more.end());
}

void append(Bytes& bytes, const Unpadded auto& value) {
  const size_t offset = bytes.size();
  bytes.resize(offset + sizeof value);
  std::memcpy(&bytes[offset], &value, sizeof value);
}

inline void append_text(Bytes& bytes, std::string_view text) {
  append(bytes, static_cast<uint32_t>(text.size()));
  append_bytes(bytes, std::as_bytes(std::span(text)));
}

/// Reads what `append` wrote. Throws an `Error` on a read past the end.
class ByteReader {
 public:
  explicit ByteReader(ByteView bytes) : rest_(bytes) {}

  bool empty() const { return rest_.empty(); }

  ByteView read_bytes(size_t count) {
    if (count > rest_.size()) throw Error::invalid("a packet is cut short");
    const ByteView bytes = rest_.first(count);
    rest_ = rest_.subspan(count);
    return bytes;
  }

  template <Unpadded Value>
  Value read() {
    Value value;
    std::memcpy(&value, read_bytes(sizeof value).data(), sizeof value);
    return value;
  }

  std::string read_text() {
    const ByteView text = read_bytes(read<uint32_t>());
    return {reinterpret_cast<const char*>(text.data()), text.size()};
  }

 private:
  ByteView rest_;
};

}  // namespace reprise::link
