#include "schema/codec/wire.hpp"

#include <kj/exception.h>

#include <utility>

namespace reprise::wire {

void unknown_enum_value() {
  kj::throwFatalException({kj::Exception::Type::FAILED, __FILE__, __LINE__, kj::str("unknown enum value")});
}

reprise::Address read(Address::Reader in) {
  return {NodeId{in.getNode()}, in.getActor()};
}

void write(Address::Builder out, const reprise::Address& address) {
  out.setNode(std::to_underlying(address.node));
  out.setActor(address.actor);
}

reprise::Error read(Error::Reader in) {
  const reprise::Error error(read_enum(in.getRemedy(), Remedy::report_bug), copy(in.getMessage()),
                             copy(in.getCode()), copy(in.getParam()));
  return error.with_retry_after(std::chrono::milliseconds(in.getRetryAfterMs()));
}

void write(Error::Builder out, const reprise::Error& error) {
  out.setRemedy(static_cast<Error::Remedy>(error.remedy()));
  out.setMessage(error.what());
  out.setCode(text(error.code()));
  out.setParam(text(error.param()));
  out.setRetryAfterMs(static_cast<uint32_t>(error.retry_after().count()));
}

}  // namespace reprise::wire
