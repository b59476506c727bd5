// What threads share, with no CAF around it: ThreadSanitizer cannot see into CAF's library.

#include <gtest/gtest.h>

#include <latch>
#include <semaphore>
#include <thread>

#include "actors/runtime/mailbox.hpp"
#include "actors/shard/block_memory.hpp"
#include "actors/shard/disk_threads.hpp"
#include "gpu/job_thread.hpp"
#include "transport/bulk_pool.hpp"
#include "transport/link/outbox.hpp"

namespace reprise {
namespace {

constexpr uint64_t senders = 4;
constexpr uint64_t each_sends = 2000;

/// Calls `send` with each sender and each number, in order, on a thread for each sender.
std::vector<std::jthread> start_senders(const std::function<void(uint64_t, uint64_t)>& send) {
  std::vector<std::jthread> threads;
  threads.reserve(senders);
  for (uint64_t sender = 0; sender < senders; ++sender) {
    threads.emplace_back([=] {
      for (uint64_t number = 0; number < each_sends; ++number) send(sender, number);
    });
  }
  return threads;
}

/// Expects each sender's numbers once, and in order. It is for one thread at a time.
struct OrderChecker {
  void count(uint64_t sender, uint64_t number) {
    EXPECT_EQ(number, next.at(sender)++);
    ++total;
  }
  bool is_complete() const { return total == senders * each_sends; }

  std::array<uint64_t, senders> next{};
  uint64_t total = 0;
};

class SemaphoreWaker : public Waker {
 public:
  explicit SemaphoreWaker(std::counting_semaphore<>& wakeups) : wakeups_(wakeups) {}
  void wake() override { wakeups_.release(); }
  void wake_at(Time) override {}

 private:
  std::counting_semaphore<>& wakeups_;
};

TEST(Threads, AMailboxLosesNoMessageAndNoWakeUp) {
  std::counting_semaphore<> wakeups(0);
  Mailbox mailbox;
  mailbox.open(std::make_unique<SemaphoreWaker>(wakeups));
  OrderChecker checker;
  const auto threads = start_senders([&](uint64_t sender, uint64_t number) {
    if (sender == 0) return mailbox.post([&, number] { checker.count(0, number); });
    Message message = Message::of<wire::Address>([&](auto out) { out.setActor(number); });
    message.flow.id = sender;
    EXPECT_EQ(mailbox.post(message), Mailbox::PostResult::accepted);
  });

  while (!checker.is_complete()) {
    wakeups.acquire();
    while (auto entry = mailbox.take()) {
      if (const auto* message = std::get_if<Message>(&*entry)) {
        checker.count(message->flow.id, message->as<wire::Address>().getActor());
      } else {
        std::get<Task> (*entry)();
      }
    }
  }
}

TEST(Threads, AMailboxThatClosesAmidPostsKeepsNone) {
  std::counting_semaphore<> wakeups(0);
  Mailbox mailbox;
  mailbox.open(std::make_unique<SemaphoreWaker>(wakeups));
  const auto captured = std::make_shared<int>();
  std::latch has_begun(senders);
  auto threads = start_senders([&](uint64_t, uint64_t number) {
    mailbox.post([captured] {});
    if (number == 0) has_begun.count_down();
  });
  has_begun.wait();
  mailbox.close();
  threads.clear();
  EXPECT_EQ(captured.use_count(), 1);
}

TEST(Threads, AnOutboxKeepsEachFlowInOrder) {
  link::Outbox outbox;
  const auto threads = start_senders([&](uint64_t sender, uint64_t number) {
    EXPECT_TRUE(outbox.push({.flow = {.id = sender}, .envelope = {number}}));
  });

  OrderChecker checker;
  while (!checker.is_complete()) {
    std::vector<link::Outbox::Record> records;
    outbox.take(records, false);
    for (const auto& record : records) checker.count(record.header.flow_id, record.header.envelope[0]);
    std::this_thread::yield();
  }
  EXPECT_TRUE(outbox.empty());
}

TEST(Threads, ABulkPoolGivesNoByteToTwoAndGetsAllBack) {
  constexpr size_t pool_bytes = 1 << 16;
  const auto pool = std::make_shared<BulkPool>(pool_bytes);
  start_senders([&](uint64_t sender, uint64_t number) {
    const Bulk bulk = pool->try_allocate(1 + number % 500);
    ASSERT_TRUE(bulk);
    const auto mark = static_cast<std::byte>(sender);
    std::ranges::fill(bulk.bytes(), mark);
    EXPECT_EQ(std::ranges::count(bulk.bytes(), mark), bulk.size());
  });
  EXPECT_TRUE(pool->try_allocate(pool_bytes));
}

TEST(Threads, ABlocksMemoryGoesToTheNextWhicheverThreadDropsIt) {
  const auto memory = std::make_shared<BlockMemory>();
  const std::vector block(1000, std::byte{7});
  std::shared_ptr<const std::byte> copy = memory->copy_of(block);
  const std::byte* const first = copy.get();
  std::jthread([&] { copy.reset(); }).join();
  EXPECT_NE(memory->copy_of(std::span(block).first(999)).get(), first);
  EXPECT_EQ(memory->copy_of(block).get(), first);

  start_senders([&](uint64_t sender, uint64_t) {
    const std::vector own(100, static_cast<std::byte>(sender));
    EXPECT_TRUE(std::ranges::equal(std::span(memory->copy_of(own).get(), own.size()), own));
  });
}

TEST(Threads, AJobThreadRunsJobsInOrder) {
  OrderChecker checker;
  std::latch is_done(1);
  JobThread jobs;
  start_senders([&](uint64_t sender, uint64_t number) {
    jobs.post([&, sender, number] { checker.count(sender, number); });
  });
  jobs.post([&] { is_done.count_down(); });
  is_done.wait();
  EXPECT_TRUE(checker.is_complete());
}

TEST(Threads, ADisksChangesAreInOrderAmidItsReads) {
  OrderChecker changes;
  std::latch reads(senders * each_sends);
  {
    DiskThreads threads(3, std::chrono::minutes(5));
    start_senders([&](uint64_t sender, uint64_t number) {
      std::vector<DiskThreads::Job> jobs;
      jobs.emplace_back([&] { reads.count_down(); });
      threads.read(std::move(jobs));
      threads.change([&, sender, number] { changes.count(sender, number); });
    });
    reads.wait();
  }
  EXPECT_TRUE(changes.is_complete());
}

}  // namespace
}  // namespace reprise
