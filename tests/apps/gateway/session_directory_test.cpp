#include "apps/gateway/session_directory.hpp"

#include <gmock/gmock.h>

#include "schema/limits.hpp"

namespace reprise {
namespace {

SessionClues clues_of(const std::vector<std::string>& contents, std::string_view name = {}) {
  Chat chat;
  for (const std::string& content : contents) chat.messages.push_back({.content = content});
  return {chat, name, 0};
}

constexpr Address first_session{NodeId{1}, 1};
constexpr Address second_session{NodeId{1}, 2};

TEST(SessionDirectory, ACallContinuesTheSessionWhoseWholePromptItBeginsWith) {
  SessionDirectory directory;
  directory.begin_call(first_session, clues_of({"system", "a"}));
  EXPECT_EQ(directory.find(clues_of({"system", "a"})), first_session);
  EXPECT_EQ(directory.find(clues_of({"system", "a", "reply", "more"})), first_session);
  EXPECT_EQ(directory.find(clues_of({"system", "b"})), std::nullopt);
}

TEST(SessionDirectory, BarePromptsAreFollowedToo) {
  SessionDirectory directory;
  directory.begin_call(first_session, {std::string(1000, 'a'), "", 0});
  directory.begin_call(second_session, {Tokens(300, 1), "", 0});
  EXPECT_EQ(directory.find({std::string(1000, 'a') + "more", "", 0}), first_session);
  EXPECT_EQ(directory.find({Tokens(500, 1), "", 0}), second_session);
  EXPECT_EQ(directory.find({Tokens(500, 1), "", 1}), std::nullopt);
}

TEST(SessionDirectory, ANameOutranksTheContent) {
  SessionDirectory directory;
  directory.begin_call(first_session, clues_of({"a"}, "mine"));
  EXPECT_EQ(directory.find(clues_of({"compacted"}, "mine")), first_session);
  EXPECT_EQ(directory.find(clues_of({"a"}, "yours")), std::nullopt);
}

TEST(SessionDirectory, PastItsMemoryItClosesIdleSessionsAndNoBusyOne) {
  SessionDirectory directory;
  directory.begin_call(first_session, clues_of({std::string(limits::session_bytes, 'a')}));
  directory.begin_call(second_session, clues_of({"b"}));
  directory.end_call(second_session, {});
  EXPECT_THAT(directory.take_expired({}), testing::ElementsAre(second_session));
  EXPECT_EQ(directory.find(clues_of({"b"})), std::nullopt);
  EXPECT_EQ(directory.size(), 1U);
}

}  // namespace
}  // namespace reprise
