#include "schema/util/byte_size.hpp"

#include <gmock/gmock.h>

#include "tests/error_of.hpp"

namespace reprise {
namespace {

TEST(ByteSize, IsReadInCommonSpellings) {
  EXPECT_EQ(parse_byte_size("2GiB"), uint64_t{2} << 30);
  EXPECT_EQ(parse_byte_size("2 gib"), uint64_t{2} << 30);
  EXPECT_EQ(parse_byte_size("512M"), uint64_t{512} << 20);
  EXPECT_EQ(parse_byte_size("1.5 GB"), 1'500'000'000U);
  EXPECT_EQ(parse_byte_size("7B"), 7U);
  EXPECT_EQ(parse_byte_size("0"), 0U);
  EXPECT_EQ(parse_byte_size("8Gi"), uint64_t{8} << 30);
  EXPECT_EQ(parse_byte_size(" 2gb "), 2'000'000'000U);
}

TEST(ByteSize, IsWrittenWithThreeDigitsAndNoExponent) {
  EXPECT_EQ(format_byte_size(999), "999 B");
  EXPECT_EQ(format_byte_size(uint64_t{3} << 29), "1.5 GiB");
  EXPECT_EQ(format_byte_size(1'023'800), "0.976 MiB");
  EXPECT_EQ(format_byte_size(uint64_t{1} << 50), "1 PiB");
  EXPECT_EQ(format_byte_size(UINT64_MAX), "16 EiB");
}

TEST(ByteSize, NeedsANumberAndAUnit) {
  for (const char* text : {"", "20", "GiB", "-1GiB", "1,5GB", "nanGB", "2 gigs", "1e3MB"})
    EXPECT_THAT(error_of([&] { parse_byte_size(text); }), testing::HasSubstr("a number and a unit")) << text;
  EXPECT_THAT(error_of([] { parse_byte_size("9999999TB"); }), testing::HasSubstr("at most"));
}

}  // namespace
}  // namespace reprise
