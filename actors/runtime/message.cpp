#include "actors/runtime/message.hpp"

#include <capnp/any.h>

#include <cstring>

namespace reprise {

Message Message::of(const Error& error) {
  return of<wire::Error>([&](auto out) { wire::write(out, error); });
}

Message Message::parse(uint64_t type, std::span<const std::byte> bytes) {
  const kj::ArrayPtr segment(reinterpret_cast<const capnp::word*>(bytes.data()),
                             bytes.size() / sizeof(capnp::word));
  // A valid message is traversed once, so pointers that loop or alias exceed this limit.
  const capnp::ReaderOptions options{.traversalLimitInWords = 2 * segment.size() + scratch_words};
  try {
    capnp::SegmentArrayMessageReader reader(kj::arrayPtr(&segment, 1), options);
    const auto root = reader.getRoot<capnp::AnyStruct>();
    const capnp::MessageSize size = root.totalSize();
    if (segment.size() > 0 && size.capCount == 0) {
      Message message(type, Lane::data);
      capnp::copyToUnchecked(root, message.allocate(size.wordCount + 1));
      return message;
    }
  } catch (const kj::Exception& fault) {
    throw Error::invalid(std::string("a message is malformed: ") + fault.getDescription().cStr());
  }
  throw Error::invalid("a message is empty, or holds a capability");
}

void Message::adopt(capnp::MessageBuilder& builder) {
  const auto segments = builder.getSegmentsForOutput();
  if (segments.size() == 1) {
    std::memcpy(allocate(segments[0].size()).asBytes().begin(), segments[0].begin(),
                segments[0].asBytes().size());
  } else {
    const auto root = builder.getRoot<capnp::AnyPointer>().asReader();
    capnp::copyToUnchecked(root, allocate(root.targetSize().wordCount + 1));
  }
}

kj::ArrayPtr<capnp::word> Message::allocate(size_t words) {
  words_ = std::make_shared<uint64_t[]>(words);  // NOLINT(modernize-avoid-c-arrays)
  word_count_ = words;
  return {reinterpret_cast<capnp::word*>(words_.get()), words};
}

}  // namespace reprise
