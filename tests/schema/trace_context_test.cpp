#include "schema/trace_context.hpp"

#include <gtest/gtest.h>

namespace reprise {
namespace {

constexpr std::string_view sound_parent = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";

TEST(TraceContexts, ASoundOneIsPassedOnAsItCame) {
  const TraceContext trace(sound_parent, "a=1,b=2");
  EXPECT_EQ(trace.trace_id(), "4bf92f3577b34da6a3ce929d0e0e4736");
  EXPECT_EQ(trace.headers(), "traceparent: " + std::string(sound_parent) + "\r\ntracestate: a=1,b=2\r\n");
  EXPECT_NE(TraceContext("01" + std::string(sound_parent.substr(2)) + "-more", "").parent(), "");
}

TEST(TraceContexts, NothingElseReachesAHeader) {
  const std::string sound(sound_parent);
  for (const std::string& parent :
       {std::string(), sound.substr(1), sound + "-more", "ff" + sound.substr(2),
        "01" + sound.substr(2) + "-\r\nx: y", "00-" + std::string(32, '0') + sound.substr(35),
        "00-4BF" + sound.substr(6), std::string(sound).append(", ").append(sound)})
    EXPECT_EQ(TraceContext(parent, "a=1").headers(), "") << parent;
  EXPECT_EQ(TraceContext(sound, "a=1\r\nx: y").state(), "");
  EXPECT_EQ(TraceContext(sound, std::string(513, 'a')).state(), "");
}

}  // namespace
}  // namespace reprise
