#include "transport/host_port.hpp"

#include <gmock/gmock.h>

#include <map>

#include "tests/error_of.hpp"

namespace reprise {
namespace {

using testing::HasSubstr;

TEST(HostPort, ReadsAndWritesEachForm) {
  EXPECT_EQ(HostPort::parse("[::1]:7401"), (HostPort{"::1", 7401}));
  for (const auto* text : {"gpu-3.example.org:1", "10.0.0.1:0", "[fe80::1%eth0]:65535"}) {
    EXPECT_EQ(HostPort::parse(text).text(), text);
  }
}

TEST(HostPort, SaysWhatIsWrong) {
  const std::map<std::string, std::string> errors{{"", "no port"},
                                                  {"host", "no port"},
                                                  {"[::1]", "no port"},
                                                  {":80", "no host"},
                                                  {"::1:80", "in brackets"},
                                                  {"a b:80", "character"},
                                                  {"host:", "needs a port"},
                                                  {"host:-1", "needs a port"},
                                                  {"host:80x", "needs a port"},
                                                  {"http://a:80", "a URL"},
                                                  {std::string(300, 'a') + ":1", "too long"}};
  for (const auto& entry : errors) {
    const std::string& text = entry.first;
    EXPECT_THAT(error_of([&] { HostPort::parse(text); }), HasSubstr(entry.second)) << text;
  }
}

TEST(HostPort, KnowsLoopbackAndThisMachine) {
  for (const auto* host : {"localhost", "127.0.0.1", "127.9.9.9", "::ffff:127.0.0.1"}) {
    EXPECT_TRUE(is_loopback(host) && is_local(host)) << host;
  }
  for (const auto* host : {"0.0.0.0", "::"}) EXPECT_TRUE(!is_loopback(host) && is_local(host)) << host;
  for (const auto* host : {"203.0.113.7", "no..name"})
    EXPECT_FALSE(is_loopback(host) || is_local(host)) << host;
}

}  // namespace
}  // namespace reprise
