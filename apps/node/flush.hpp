#pragma once

#include <future>

#include "actors/runtime/runtime.hpp"
#include "schema/blocks.capnp.h"
#include "schema/limits.hpp"

namespace reprise {

/// The actor that asks this node's workers to flush, and quits when all have answered. Its destruction breaks
/// its promise, which wakes whoever waits on `end()`.
class Flusher : public Actor {
 public:
  std::future<void> end() { return ended_.get_future(); }

 private:
  void start() override {
    for (const Member& worker : members(role::worker)) {
      if (worker.address.node != self().node) continue;
      ++unanswered_;
      request<wire::Done>(worker.address, Message::of<wire::Flush>(), limits::disk_flush_wait,
                          [this](const auto& /*outcome*/) {
                            if (--unanswered_ == 0) quit();
                          });
    }
    if (unanswered_ == 0) quit();
  }

  std::promise<void> ended_;
  size_t unanswered_ = 0;
};

/// Waits until this node's workers have finished their pending writes to the shards, for at most
/// `limits::disk_flush_wait`.
inline void flush_workers(Runtime& runtime) {
  if (runtime.members(role::shard).empty()) return;
  auto flusher = std::make_unique<Flusher>();
  const std::future<void> end = flusher->end();
  runtime.spawn(std::move(flusher));
  end.wait();
}

}  // namespace reprise
