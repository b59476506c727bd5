#include "actors/runtime/message.hpp"

#include <capnp/any.h>

#include <cstring>

namespace reprise {

Message::Message(uint64_t type, Lane its_lane, capnp::MessageBuilder& builder) : lane(its_lane), type_(type) {
  const auto segments = builder.getSegmentsForOutput();
  const auto root = builder.getRoot<capnp::AnyPointer>().asReader();
  word_count_ = segments.size() == 1 ? segments[0].size() : root.targetSize().wordCount + 1;
  words_ = std::make_shared<capnp::word[]>(word_count_);  // NOLINT(modernize-avoid-c-arrays)
  if (segments.size() == 1) {
    std::memcpy(static_cast<void*>(words_.get()), segments[0].begin(), segments[0].asBytes().size());
  } else {
    capnp::copyToUnchecked(root, kj::arrayPtr(words_.get(), word_count_));
  }
}

Message Message::of(const Error& error) {
  return of<wire::Error>([&](auto out) { wire::write(out, error); });
}

}  // namespace reprise
