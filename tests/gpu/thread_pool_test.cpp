#include "gpu/cpu/thread_pool.hpp"

#include <gmock/gmock.h>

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
  pool.run(runners.size(), [&](size_t index) {
    runners[index] = std::this_thread::get_id();
    index == 0 ? others_done.wait() : others_done.count_down();
  });
  EXPECT_EQ(std::ranges::count(runners, runners.front()), 1);
}

}  // namespace
}  // namespace reprise
