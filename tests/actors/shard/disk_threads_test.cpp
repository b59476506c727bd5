#include "actors/shard/disk_threads.hpp"

#include <gtest/gtest.h>

#include <atomic>
#include <future>

namespace reprise {
namespace {

using namespace std::chrono_literals;

TEST(DiskThreads, AWaitingReadGoesBeforeAChange) {
  std::promise<void> release;
  std::promise<bool> changed;
  std::atomic<bool> is_released = false;
  DiskThreads threads(1, 1min);
  std::vector<DiskThreads::Job> reads;
  reads.emplace_back([gate = release.get_future()] { gate.wait(); });
  reads.emplace_back([] {});
  threads.read(std::move(reads));
  threads.change([&] { changed.set_value(is_released); });
  std::future<bool> came_after = changed.get_future();
  came_after.wait_for(10ms);  // Its chance to go too early.
  is_released = true;
  release.set_value();
  EXPECT_TRUE(came_after.get());
}

TEST(DiskThreads, AStuckJobDoesNotHoldUpTheEnd) {
  std::promise<void> release;
  std::packaged_task<void()> behind([] {});
  std::future<void> outcome = behind.get_future();
  {
    DiskThreads threads(1, 1ms);
    threads.change([gate = release.get_future()] { gate.wait(); });
    threads.change(std::move(behind));
  }
  EXPECT_THROW(outcome.get(), std::future_error) << "what was behind it is dropped";
  release.set_value();
}

}  // namespace
}  // namespace reprise
