#pragma once

#include <gmock/gmock.h>

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>

#include "schema/error.hpp"
#include "transport/memory/memory_network.hpp"

namespace reprise {

/// A frame whose envelope begins with `number`, and whose body is made from it.
inline Frame numbered(uint64_t number, Lane lane = Lane::data, uint64_t flow = 0, size_t words = 1) {
  auto body = std::make_shared<std::vector<uint64_t>>(words);
  for (size_t index = 0; index < words; ++index) body->at(index) = number * 31 + index;
  return {lane, {.id = flow}, {number, 2, 3, 4, 5}, std::as_bytes(std::span(*body)), body};
}

/// A transport, and a record of all that it reported.
class TestNode final : public TransportObserver {
 public:
  struct Events {
    std::vector<LinkInfo> ups;
    std::vector<std::string> downs;
    std::vector<std::string> refusals;
    /// With their own copies of their bodies.
    std::vector<Frame> frames;
  };

  TestNode(std::unique_ptr<Transport> transport, std::function<void()> on_change)
      : on_change_(std::move(on_change)), transport_(std::move(transport)) {}
  ~TestNode() override { transport_->stop(); }

  Transport* operator->() const { return transport_.get(); }
  NodeId id() const { return transport_->identity().id; }
  const std::string& address() const { return transport_->identity().address; }

  /// A copy of one part of the record.
  auto events(auto Events::* part) const {
    const std::scoped_lock lock(mutex_);
    return events_.*part;
  }
  size_t count(auto Events::* part) const {
    const std::scoped_lock lock(mutex_);
    return (events_.*part).size();
  }
  std::vector<uint64_t> numbers() const {
    std::vector<uint64_t> numbers;
    for (const Frame& frame : events(&Events::frames)) numbers.push_back(frame.envelope[0]);
    return numbers;
  }
  void forget_frames() {
    const std::scoped_lock lock(mutex_);
    events_.frames.clear();
  }

  /// These run in the callbacks, so nothing leaves the node meanwhile. Set them before the link is made.
  std::function<void(NodeId)> when_up;
  std::function<void(const Frame&)> when_frame;

 private:
  void on_link_up(const LinkInfo& link) override {
    EXPECT_TRUE(linked_.insert(link.peer.id).second);
    if (when_up) when_up(link.peer.id);
    record(&Events::ups, link);
  }
  void on_link_down(NodeId peer, const std::string& reason) override {
    EXPECT_EQ(linked_.erase(peer), 1);
    record(&Events::downs, reason);
  }
  void on_refused(const std::string& address, const std::string& reason) override {
    record(&Events::refusals, address + ": " + reason);
  }
  void on_frame(NodeId peer, Frame frame) override {
    EXPECT_TRUE(linked_.contains(peer));
    EXPECT_EQ(reinterpret_cast<uintptr_t>(frame.body.data()) % 8, 0);
    if (when_frame) when_frame(frame);
    const auto body = std::make_shared<std::vector<std::byte>>(frame.body.begin(), frame.body.end());
    frame.body = *body;
    frame.body_owner = body;
    record(&Events::frames, std::move(frame));
  }

  void record(auto Events::* part, auto event) {
    {
      const std::scoped_lock lock(mutex_);
      (events_.*part).push_back(std::move(event));
    }
    on_change_();
  }

  mutable std::mutex mutex_;
  Events events_;
  std::set<NodeId> linked_;
  std::function<void()> on_change_;
  std::unique_ptr<Transport> transport_;
};

inline constexpr auto ups = &TestNode::Events::ups;
inline constexpr auto downs = &TestNode::Events::downs;
inline constexpr auto refusals = &TestNode::Events::refusals;
inline constexpr auto frames = &TestNode::Events::frames;

/// The base of the networks that the tests run nodes on.
class Testbed {
 public:
  static constexpr std::chrono::seconds timeout{60};

  virtual ~Testbed() = default;
  virtual std::unique_ptr<Transport> make(TransportOptions options) = 0;
  /// False if `holds` did not come true.
  virtual bool run_until(const std::function<bool()>& holds) = 0;
  virtual void on_change() {}

  /// Later nodes have higher ids.
  std::unique_ptr<TestNode> start(const std::string& name, const std::string& address = "127.0.0.1:0",
                                  const std::string& secret = "secret") {
    auto node = std::make_unique<TestNode>(make({{NodeId{++nodes_}, name, address}, secret}),
                                           [this] { on_change(); });
    (*node)->start(*node);
    return node;
  }

  bool await(const TestNode& node, auto part, size_t count) {
    return run_until([&] { return node.count(part) >= count; });
  }

  bool link(TestNode& initiator, TestNode& listener) {
    const size_t initiator_ups = initiator.count(ups);
    const size_t listener_ups = listener.count(ups);
    initiator->dial(listener.address());
    return await(initiator, ups, initiator_ups + 1) && await(listener, ups, listener_ups + 1);
  }

 private:
  uint64_t nodes_ = 0;
};

/// The in-memory network, on virtual time.
class VirtualTestbed final : public Testbed {
 public:
  explicit VirtualTestbed(uint64_t seed = 1)
      : network([this] { return now; },
                [this](Duration delay, std::function<void()> action) {
                  due_.emplace(now + delay, std::move(action));
                },
                seed) {}

  std::unique_ptr<Transport> make(TransportOptions options) override {
    return network.join(std::move(options));
  }

  bool run_until(const std::function<bool()>& holds) override { return run(holds, now + timeout); }
  void run_for(Duration span) {
    run([] { return false; }, now + span);
  }
  /// How long it takes until `node` has recorded `count` events of one kind.
  Duration time_until(const TestNode& node, auto part, size_t count) {
    const Time start = now;
    await(node, part, count);
    return now - start;
  }

  Time now;
  MemoryNetwork network;

 private:
  bool run(const std::function<bool()>& holds, Time end) {
    while (!holds()) {
      if (due_.empty() || due_.begin()->first > end) {
        now = end;
        return false;
      }
      const auto next = due_.extract(due_.begin());
      now = next.key();
      next.mapped()();
    }
    return true;
  }

  std::multimap<Time, std::function<void()>> due_;
};

}  // namespace reprise
