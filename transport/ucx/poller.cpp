#include "transport/ucx/poller.hpp"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <span>

#include "schema/error.hpp"

namespace reprise::ucx {
namespace {

constexpr uint64_t waker_key = 0;

Error polling_error() {
  return Error::overloaded("cannot wait for the network: " + describe_errno(errno));
}

}  // namespace

Waker::Waker() : event_(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)) {
  if (!event_) throw polling_error();
}

void Waker::wake() {
  if (state_ != State::notified && state_.exchange(State::notified) == State::asleep)
    eventfd_write(event_.get(), 1);
}

Poller::Poller(std::shared_ptr<Waker> waker)
    : waker_(std::move(waker)), epoll_(epoll_create1(EPOLL_CLOEXEC)) {
  // Each write is an edge, so the counter need never be read.
  epoll_event event{EPOLLIN | EPOLLET, {.u64 = waker_key}};
  if (!epoll_ || epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, waker_->event_.get(), &event) != 0) {
    throw polling_error();
  }
}

void Poller::watch(int descriptor, uint64_t key, Interest interest) {
  epoll_event event{interest == Interest::readable ? EPOLLIN : EPOLLOUT, {.u64 = key}};
  if (epoll_ctl(epoll_.get(), EPOLL_CTL_MOD, descriptor, &event) == 0) return;
  if (epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, descriptor, &event) != 0) throw polling_error();
}

void Poller::forget(int descriptor) {
  epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, descriptor, nullptr);
}

const std::vector<uint64_t>& Poller::wait(std::chrono::milliseconds timeout) {
  using enum Waker::State;
  const bool may_sleep = timeout.count() > 0 && waker_->state_.exchange(asleep) != notified;
  std::array<epoll_event, 64> events;
  const int count = epoll_wait(epoll_.get(), events.data(), events.size(),
                               may_sleep ? static_cast<int>(timeout.count()) : 0);
  waker_->state_ = awake;

  ready_.clear();
  for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
    if (const uint64_t key = event.data.u64; key != waker_key) ready_.push_back(key);
  }
  return ready_;
}

}  // namespace reprise::ucx
