#include "schema/trace_context.hpp"

#include <gtest/gtest.h>

namespace reprise {
namespace {

constexpr std::string_view valid_parent = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";

TEST(TraceContexts, AValidOneIsPassedOnAsItCame) {
  const TraceContext trace(valid_parent, "a=1,b=2");
  EXPECT_EQ(trace.trace_id(), "4bf92f3577b34da6a3ce929d0e0e4736");
  EXPECT_EQ(trace.headers(), "traceparent: " + std::string(valid_parent) + "\r\ntracestate: a=1,b=2\r\n");
  EXPECT_NE(TraceContext("01" + std::string(valid_parent.substr(2)) + "-more", "").parent(), "");
}

TEST(TraceContexts, NothingElseReachesAHeader) {
  const std::string valid(valid_parent);
  for (const std::string& parent :
       {std::string(), valid.substr(1), valid + "-more", "ff" + valid.substr(2),
        "01" + valid.substr(2) + "-\r\nx: y", "00-" + std::string(32, '0') + valid.substr(35),
        "00-4BF" + valid.substr(6), std::string(valid).append(", ").append(valid)})
    EXPECT_EQ(TraceContext(parent, "a=1").headers(), "") << parent;
  EXPECT_EQ(TraceContext(valid, "a=1\r\nx: y").state(), "");
  EXPECT_EQ(TraceContext(valid, std::string(513, 'a')).state(), "");
}

}  // namespace
}  // namespace reprise
