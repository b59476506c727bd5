#include "gpu/cpu/thread_pool.hpp"

#include <gmock/gmock.h>

#include <array>
#include <latch>
#include <mutex>
#include <set>

namespace reprise {
namespace {

TEST(ThreadPoolTest, RunsEachTaskOnceAndPublishesItsWrites) {
  for (const uint32_t threads : {1, 2, 3, 16}) {
    ThreadPool pool(threads);
    for (size_t round = 0; round < 2000; ++round) {
      std::vector<int> runs(round % 23);
      pool.run(runs.size(), [&](size_t index) { ++runs[index]; });
      ASSERT_THAT(runs, testing::Each(1)) << threads << " threads, round " << round;
    }
  }
}

TEST(ThreadPoolTest, WakesEveryThread) {
  constexpr uint32_t threads = 5;
  ThreadPool pool(threads);
  for (int round = 0; round < 50; ++round) {
    std::latch all_started(threads);
    std::mutex mutex;
    std::set<std::thread::id> ids;
    pool.run(threads, [&](size_t) {
      all_started.arrive_and_wait();
      const std::scoped_lock lock(mutex);
      ids.insert(std::this_thread::get_id());
    });
    ASSERT_EQ(ids.size(), threads);
  }
}

TEST(ThreadPoolTest, OthersTakeTheWorkOfAThreadThatIsHeldUp) {
  ThreadPool pool(2);
  std::latch others_done(99);
  std::vector<std::thread::id> runners(100);
  std::atomic<size_t> started = 0;
  pool.run(runners.size(), [&](size_t) {
    const size_t place = started++;
    runners[place] = std::this_thread::get_id();
    place == 0 ? others_done.wait() : others_done.count_down();
  });
  EXPECT_EQ(std::ranges::count(runners, runners.front()), 1);
}

TEST(ThreadPoolTest, EachThreadStartsOnItsOwnPart) {
  ThreadPool pool(2);
  // A helper that is still looking through the last loop's parts may come upon the caller's first.
  std::set<size_t> firsts;
  for (int round = 0; round < 100 && !firsts.contains(50); ++round) {
    std::latch both_started(2);
    std::array<size_t, 2> indexes{};
    std::atomic<size_t> started = 0;
    pool.run(100, [&](size_t index) {
      if (const size_t place = started++; place < indexes.size()) {
        indexes.at(place) = index;
        both_started.arrive_and_wait();
      }
    });
    firsts = {indexes.begin(), indexes.end()};
  }
  EXPECT_THAT(firsts, testing::ElementsAre(0, 50));
}

}  // namespace
}  // namespace reprise
