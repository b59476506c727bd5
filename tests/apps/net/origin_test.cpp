#include "apps/net/origin.hpp"

#include <gmock/gmock.h>

#include "tests/error_of.hpp"

namespace reprise {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(Origin, ReadsAUrl) {
  EXPECT_EQ(Origin::parse("http://engine:8000"), (Origin{false, {"engine", 8000}}));
  EXPECT_EQ(Origin::parse("HTTPS://engine/v1/"), (Origin{true, {"engine", 443}}));
  EXPECT_EQ(Origin::parse("http://[::1]/qwen/v1"), (Origin{false, {"::1", 80}, "", "/qwen"}));
  EXPECT_EQ(Origin::parse("http://[::1]:81/dev1//"), (Origin{false, {"::1", 81}, "", "/dev1"}));
}

TEST(Origin, WritesTheAddressInPlaceOfTheHost) {
  Origin origin = Origin::parse("https://engine/qwen/v1");
  EXPECT_EQ(origin.text(), "https://engine:443/qwen");
  EXPECT_EQ(Origin::parse(origin.text()), origin);
  origin.address = "::1";
  EXPECT_EQ(origin.text(), "https://[::1]:443/qwen");
}

TEST(Origin, SaysWhatIsWrongAndRepeatsNoSecret) {
  struct Fault {
    std::string url;
    std::string words;
  };
  const std::vector<Fault> faults{
      {"", "no scheme"},
      {"engine:8000", "no scheme"},
      {"ftp://engine", "must begin with http"},
      {"http:///v1", "no host"},
      {"http://:80", "no host"},
      {"http://engine:", "needs a port"},
      {"http://engine:0", "needs a port"},
      {"http://engine:65536", "needs a port"},
      {"http://::1:80", "brackets"},
      {"http://me:secret@engine", "user or a password"},
      {"me:secret@engine", "user or a password"},
      {"http://engine/?key=secret", "query"},
      {"http://engine/a\r\nHost: other", "control character"},
      {"http://engine/a b", "space"},
  };
  for (const Fault& fault : faults) {
    const std::string message = error_of([&] { Origin::parse(fault.url); });
    EXPECT_THAT(message, HasSubstr(fault.words)) << fault.url;
    EXPECT_THAT(message, Not(HasSubstr("secret")));
  }
}

}  // namespace
}  // namespace reprise
