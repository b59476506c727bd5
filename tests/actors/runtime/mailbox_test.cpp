#include "actors/runtime/mailbox.hpp"

#include <gmock/gmock.h>

#include "schema/limits.hpp"
#include "tests/support/scripted_actor.hpp"

namespace reprise {
namespace {

/// The mailbox of an actor that lags. Its events are numbers, and an even one must arrive.
class LaggingMailbox : public testing::Test {
 protected:
  static constexpr uint64_t event_type = capnp::typeId<wire::Credit>();

  static uint32_t number_in(const Message& message) { return message.as<wire::Credit>().getTokens(); }

  Mailbox::PostResult post(uint32_t number, uint64_t sender = 1, Lane lane = Lane::control) {
    Message message = ScriptedActor::number(number, lane);
    message.sender = {NodeId{1}, sender};
    return mailbox.post(message);
  }

  std::vector<uint32_t> take_all() {
    std::vector<uint32_t> numbers;
    while (const auto entry = mailbox.take()) numbers.push_back(number_in(std::get<Message>(*entry)));
    return numbers;
  }

  Mailbox mailbox;
};

TEST_F(LaggingMailbox, OnlyEachSendersLatestEventWaits) {
  mailbox.set_policy(
      event_type, {.is_superseded_by_next = [](const Message& event) { return number_in(event) % 2 == 1; }});
  for (const uint32_t number : {1, 3, 4, 5, 7}) {
    post(number, 1);
    post(number + 10, 2);
  }
  EXPECT_THAT(take_all(), testing::ElementsAre(4, 14, 7, 17));
}

TEST_F(LaggingMailbox, EventsThatMayBeDroppedWaitWithinALimit) {
  mailbox.set_policy(event_type, {.may_be_dropped = true});
  size_t accepted = 0;
  while (post(1) == Mailbox::PostResult::accepted)
    ASSERT_LT(++accepted, limits::queued_event_bytes / sizeof(Message));
  EXPECT_EQ(take_all().size(), accepted);
}

TEST_F(LaggingMailbox, ACallIsNotStarvedByEvents) {
  for (int event = 0; event < 1000; ++event) post(1);
  post(2, 1, Lane::data);
  const std::vector<uint32_t> numbers = take_all();
  EXPECT_LT(std::ranges::find(numbers, 2) - numbers.begin(), 300);
}

}  // namespace
}  // namespace reprise
