#include "apps/gateway/sessions/session_directory.hpp"

#include <gmock/gmock.h>

#include "apps/gateway/tuning.hpp"
#include "schema/limits.hpp"

namespace reprise {
namespace {

SessionFingerprint fingerprint_of(const std::vector<std::string>& contents, std::string_view name = {},
                                  uint64_t tenant = 0) {
  Chat chat;
  for (const std::string& content : contents) chat.messages.push_back({.content = content});
  return {tenant, chat, name, 0};
}

constexpr Address first_session{NodeId{1}, 1};
constexpr Address second_session{NodeId{1}, 2};

TEST(SessionDirectory, ACallContinuesTheSessionWhoseWholePromptItBeginsWith) {
  SessionDirectory directory;
  directory.begin_call(first_session, fingerprint_of({"system", "a"}));
  EXPECT_EQ(directory.find(fingerprint_of({"system", "a"})), first_session);
  EXPECT_EQ(directory.find(fingerprint_of({"system", "a", "reply", "more"})), first_session);
  EXPECT_EQ(directory.find(fingerprint_of({"system", "b"})), std::nullopt);
}

TEST(SessionDirectory, RawPromptsAreMatchedToo) {
  SessionDirectory directory;
  directory.begin_call(first_session, {0, std::string(1000, 'a'), "", 0});
  directory.begin_call(second_session, {0, Tokens(300, 1), "", 0});
  EXPECT_EQ(directory.find({0, std::string(1000, 'a') + "more", "", 0}), first_session);
  EXPECT_EQ(directory.find({0, Tokens(500, 1), "", 0}), second_session);
  EXPECT_EQ(directory.find({0, Tokens(500, 1), "", 1}), std::nullopt);
}

TEST(SessionDirectory, RawPromptsThatDifferOnlyAtTheVeryEndAreTwoSessions) {
  SessionDirectory directory;
  const auto ending_in = [](const char* end) {
    return SessionFingerprint(0, std::string(512, 's') + end, "", 0);
  };
  directory.begin_call(first_session, ending_in("one?"));
  EXPECT_EQ(directory.find(ending_in("three?")), std::nullopt);
  directory.begin_call(second_session, ending_in("three?"));
  EXPECT_EQ(directory.find(ending_in("one? Yes. Go on")), first_session);
  EXPECT_EQ(directory.find(ending_in("three? No. Go on")), second_session);
}

TEST(SessionDirectory, ANameOverridesTheContent) {
  SessionDirectory directory;
  directory.begin_call(first_session, fingerprint_of({"a"}, "mine"));
  EXPECT_EQ(directory.find(fingerprint_of({"compacted"}, "mine")), first_session);
  EXPECT_EQ(directory.find(fingerprint_of({"a"}, "yours")), std::nullopt);
}

TEST(SessionDirectory, PastItsMemoryItClosesIdleSessionsAndNoBusyOne) {
  SessionDirectory directory;
  directory.begin_call(first_session, fingerprint_of({std::string(tuning::session_bytes, 'a')}));
  directory.begin_call(second_session, fingerprint_of({"b"}));
  directory.end_call(second_session, {});
  EXPECT_THAT(directory.take_expired({}), testing::ElementsAre(second_session));
  EXPECT_EQ(directory.find(fingerprint_of({"b"})), std::nullopt);
  EXPECT_EQ(directory.size(), 1U);
}

TEST(SessionDirectory, EqualHashesNeverLeadToAnotherTenantsSession) {
  SessionDirectory directory;
  const SessionFingerprint mine = fingerprint_of({"a"}, "name", 1);
  const SessionFingerprint theirs = fingerprint_of({"a"}, "name", 2);
  ASSERT_EQ(mine.prefix_hashes, theirs.prefix_hashes);
  directory.begin_call(first_session, mine);
  EXPECT_EQ(directory.find(theirs), std::nullopt);
  directory.begin_call(second_session, theirs);
  EXPECT_EQ(directory.find(mine), first_session);
  EXPECT_EQ(directory.find(theirs), second_session);
}

TEST(SessionDirectory, TheTenantWithTheMostSessionsIsEvictedFirst) {
  for (const bool flood_is_idle : {true, false}) {
    SessionDirectory directory(size_t{1} << 40);
    directory.begin_call(first_session, fingerprint_of({"quiet"}, "", 1));
    directory.end_call(first_session, {});
    size_t closed = 0;
    for (uint64_t number = 0; number < 2 * limits::sessions; ++number) {
      const Address session{NodeId{2}, number};
      directory.begin_call(session, fingerprint_of({std::to_string(number)}, "", 2));
      if (flood_is_idle) directory.end_call(session, {});
      closed += directory.take_expired({}).size();
    }
    EXPECT_EQ(closed, flood_is_idle ? limits::sessions + 1 : 0);
    EXPECT_EQ(directory.find(fingerprint_of({"quiet"}, "", 1)), first_session);
  }
}

}  // namespace
}  // namespace reprise
