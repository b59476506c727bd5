#pragma once

#include <future>
#include <memory>
#include <utility>
#include <vector>

#include "gpu/engine.hpp"

/// Blocking wrappers of an engine's calls, for self-checks, tests and benchmarks. An actor must not use them.
/// Each promise is shared with its `done`, whose thread may still be setting it when the caller goes on.
namespace reprise {

/// Gives `start` a `done` for an engine, and waits for it.
void await_done(const auto& start) {
  const auto done = std::make_shared<std::promise<void>>();
  start([done] { done->set_value(); });
  done->get_future().wait();
}

inline StepResult run_step(Engine& engine, Step step) {
  const auto done = std::make_shared<std::promise<StepResult>>();
  engine.submit(std::move(step), [done](StepResult result) { done->set_value(std::move(result)); });
  return done->get_future().get();
}

/// `&Engine::read_pages` or `&Engine::write_pages`.
using PageCopyCall = decltype(&Engine::read_pages);

inline void copy_pages(Engine& engine, PageCopyCall direction, std::vector<PageCopy> copies) {
  await_done([&](const auto& done) { (engine.*direction)(std::move(copies), done); });
}

}  // namespace reprise
