#include "actors/text/reply_text.hpp"

#include <gmock/gmock.h>

#include <random>

namespace reprise {
namespace {

using testing::ElementsAre;

/// What each piece releases, and then what finishing does.
std::vector<std::string> released(const std::vector<std::string>& pieces,
                                  std::vector<std::string> stop = {}) {
  ReplyText text(std::move(stop));
  std::vector<std::string> parts;
  parts.reserve(pieces.size() + 1);
  for (const std::string& piece : pieces) parts.push_back(text.push(piece));
  parts.push_back(text.finish());
  return parts;
}

std::string joined(const std::vector<std::string>& parts) {
  std::string whole;
  for (const std::string& part : parts) whole += part;
  return whole;
}

TEST(ReplyText, ACharacterWaitsForItsLastByte) {
  EXPECT_THAT(released({"\xE2\x82", "\xAC"}), ElementsAre("", "€", ""));
  EXPECT_THAT(released({" \xF0", "\x9F\x99", "\x82"}), ElementsAre(" ", "", "🙂", ""));
  EXPECT_THAT(released({"A", "\x85", "B"}), ElementsAre("A", "\uFFFD", "B", ""));
  EXPECT_THAT(released({"\xE2\x82"}), ElementsAre("", "\uFFFD"));
}

TEST(ReplyText, RepairsAsPythonDoes) {
  EXPECT_EQ(repair_utf8("\xC0\x80"), "\uFFFD\uFFFD");
  EXPECT_EQ(repair_utf8("\xED\xA0\x80"), "\uFFFD\uFFFD\uFFFD");
  EXPECT_EQ(repair_utf8("\xF4\x90\x80\x80"), "\uFFFD\uFFFD\uFFFD\uFFFD");
  EXPECT_EQ(repair_utf8("\xF0\x9F\x99z"), "\uFFFDz");
  EXPECT_EQ(repair_utf8("\xF4\x8F\xBF\xBF"), "\U0010FFFF");
}

TEST(ReplyText, StopsAcrossPiecesAndLosesNothingHeldBack) {
  EXPECT_THAT(released({"go ", "HA", "L", "T", "x"}, {"HALT"}), ElementsAre("go ", "", "", "", "", ""));
  EXPECT_THAT(released({"HA", "M"}, {"HALT"}), ElementsAre("", "HAM", ""));
  EXPECT_THAT(released({"HA"}, {"HALT"}), ElementsAre("", "HA"));
  EXPECT_THAT(released({"okHALT"}, {"HALT"}), ElementsAre("ok", ""));
  EXPECT_THAT(released({"HA", "HA", "LT"}, {"HALT"}), ElementsAre("", "HA", "", ""));
}

TEST(ReplyText, HowTheBytesAreCutChangesNothing) {
  const std::vector<std::string> alphabet{"a", "b", "\xE2", "\x82", "\xAC", "\xF0", "\x9F"};
  const std::vector<std::string> stop{"abab", "ba€", "bab"};
  std::mt19937 random(1);
  for (int trial = 0; trial < 3000; ++trial) {
    std::vector<std::string> pieces(1);
    for (int byte = 0; byte < 16; ++byte) {
      pieces.back() += alphabet[random() % alphabet.size()];
      if (random() % 2 == 0) pieces.emplace_back();
    }
    const auto parts = released(pieces, stop);
    ASSERT_EQ(joined(parts), joined(released({joined(pieces)}, stop)));
    for (const std::string& part : parts) ASSERT_EQ(repair_utf8(part), part);
  }
}

}  // namespace
}  // namespace reprise
