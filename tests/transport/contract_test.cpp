// What every transport must do. It runs on UCX, over shared memory and TCP, and on the in-memory network.

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "schema/limits.hpp"
#include "tests/error_of.hpp"
#include "tests/transport/testbed.hpp"
#include "transport/host_port.hpp"
#include "transport/ucx/ucx_transport.hpp"

namespace reprise {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;
using enum Transport::SendResult;

class UcxTestbed final : public Testbed {
 public:
  // NOLINTBEGIN(concurrency-mt-unsafe): no transport is running yet
  explicit UcxTestbed(bool only_tcp) { only_tcp ? setenv("UCX_TLS", "tcp", 1) : unsetenv("UCX_TLS"); }
  // NOLINTEND(concurrency-mt-unsafe)

  std::unique_ptr<Transport> make(TransportOptions options) override {
    return make_ucx_transport(std::move(options));
  }

  bool run_until(const std::function<bool()>& holds) override {
    std::unique_lock lock(mutex_);
    return changed_.wait_for(lock, timeout, holds);
  }

  void on_change() override {
    const std::scoped_lock lock(mutex_);
    changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
};

std::unique_ptr<Testbed> testbed_for(const std::string& medium) {
  if (medium == "memory") return std::make_unique<VirtualTestbed>();
  return std::make_unique<UcxTestbed>(medium == "tcp");
}

Frame with_bulk(Frame frame, Bulk bulk) {
  frame.bulk = std::move(bulk);
  return frame;
}

Bulk filled(Bulk bulk) {
  uint32_t state = bulk.bytes().size();
  for (std::byte& byte : bulk.bytes()) byte = static_cast<std::byte>((state = state * 1'664'525 + 1) >> 24);
  return bulk;
}

class Contract : public testing::TestWithParam<std::string> {
 protected:
  std::unique_ptr<Testbed> bed = testbed_for(GetParam());
  std::unique_ptr<TestNode> first = bed->start("one");
  std::unique_ptr<TestNode> second = bed->start("two");
  TestNode& one = *first;
  TestNode& two = *second;
};

TEST_P(Contract, LinksAndNamesThePeerAndTheMedium) {
  EXPECT_NE(HostPort::parse(one.address()).port, 0);
  EXPECT_EQ(one->send(two.id(), numbered(1)), no_link);
  ASSERT_TRUE(bed->link(one, two));

  ASSERT_EQ(two->links().size(), 1);
  for (const LinkInfo& link : {two.events(ups).at(0), two->links().at(0)}) {
    EXPECT_EQ(link.peer.id, one.id());
    EXPECT_EQ(link.peer.name, "one");
    EXPECT_EQ(link.peer.address, one.address());
    EXPECT_THAT(link.medium, StartsWith(GetParam()));
  }
}

TEST_P(Contract, CarriesEveryFieldAndBodiesOfEverySize) {
  ASSERT_TRUE(bed->link(two, one));
  std::vector<Frame> sent;
  for (const size_t words : {0, 1, 7, 1000, 2047, 2048, 2049, 4096, 1'000'001}) {
    sent.push_back(numbered(words, Lane::stream, 0, words));
    sent.back().flow = {11, CallClass::batch, 13};
    ASSERT_EQ(one->send(two.id(), sent.back()), accepted);
  }
  ASSERT_TRUE(bed->await(two, frames, sent.size()));
  for (size_t index = 0; const Frame& frame : two.events(frames)) {
    const Frame& original = sent.at(index++);
    EXPECT_EQ(std::tie(frame.lane, frame.flow, frame.envelope),
              std::tie(original.lane, original.flow, original.envelope));
    EXPECT_TRUE(std::ranges::equal(frame.body, original.body));
    EXPECT_FALSE(frame.bulk);
  }
}

TEST_P(Contract, KeepsOrderInEachFlowAndAmongControlFrames) {
  ASSERT_TRUE(bed->link(one, two));
  constexpr uint64_t total = 10'000;
  const auto frame_of = [](uint64_t number) {
    constexpr std::array lanes{Lane::data, Lane::stream, Lane::control};
    return numbered(number, lanes.at(number % 3), number % 5, number % 101 == 0 ? 5000 : 4);
  };
  for (uint64_t number = 1; number <= total; ++number)
    ASSERT_EQ(one->send(two.id(), frame_of(number)), accepted);
  ASSERT_TRUE(bed->await(two, frames, total));

  std::map<std::optional<Flow>, uint64_t> latest;
  for (const Frame& frame : two.events(frames)) {
    uint64_t& before = latest[frame.lane == Lane::control ? std::optional<Flow>() : frame.flow];
    ASSERT_LT(std::exchange(before, frame.envelope[0]), frame.envelope[0]);
    ASSERT_TRUE(std::ranges::equal(frame.body, frame_of(frame.envelope[0]).body));
  }
}

TEST_P(Contract, ControlFramesAndOtherFlowsOvertakeALongFrame) {
  one.when_up = [&](NodeId peer) {
    one->send(peer, numbered(1, Lane::data, 1, 1'000'000));
    one->send(peer, numbered(2, Lane::stream, 2));
    one->send(peer, numbered(3, Lane::control, 1));
  };
  ASSERT_TRUE(bed->link(one, two));
  ASSERT_TRUE(bed->await(two, frames, 3));
  EXPECT_THAT(two.numbers(), ElementsAre(3, 2, 1));
}

TEST_P(Contract, OnlyDataFindsTheQueueFull) {
  std::vector<Transport::SendResult> results;
  two.when_frame = [](const Frame&) { throw Error::invalid("enough"); };
  one.when_up = [&](NodeId peer) {
    Frame longest = numbered(1);
    const Bulk zeros = one->allocate(limits::frame_body_bytes);
    longest.body = zeros.bytes();
    longest.body_owner = std::make_shared<Bulk>(zeros);
    for (size_t queued = 0; queued < limits::queue_bytes; queued += longest.body.size())
      one->send(peer, longest);
    for (const Lane lane : {Lane::data, Lane::stream, Lane::control}) {
      results.push_back(one->send(peer, numbered(2, lane)));
    }
    one->stop_dialing(two.address());
  };
  ASSERT_TRUE(bed->link(one, two));
  EXPECT_THAT(results, ElementsAre(full, accepted, accepted));
  ASSERT_TRUE(bed->await(one, downs, 1));
}

TEST_P(Contract, RefusesWhatIsOverALimit) {
  Frame frame = numbered(1);
  const Bulk huge = Bulk::on_heap(std::max(limits::frame_body_bytes, limits::bulk_bytes) + 8);
  EXPECT_THAT(error_of([&] { one->send(two.id(), with_bulk(frame, huge)); }), HasSubstr("over the limit"));
  frame.body = huge.bytes();
  EXPECT_THAT(error_of([&] { one->send(two.id(), frame); }), HasSubstr("over the limit"));
  EXPECT_THAT(error_of([&] { one->allocate(huge.bytes().size()); }), HasSubstr("over the limit"));

  std::vector<Bulk> held(limits::bulk_pool_bytes / limits::bulk_bytes);
  for (Bulk& bulk : held) bulk = one->allocate(limits::bulk_bytes);
  EXPECT_THAT(error_of([&] { one->allocate(1); }), HasSubstr("no room"));
  held.pop_back();
  EXPECT_TRUE(one->allocate(limits::bulk_bytes));
}

TEST_P(Contract, CarriesBulkMemoryThatOutlivesTheTransports) {
  ASSERT_TRUE(bed->link(one, two));
  std::vector<Bulk> sent{filled(Bulk::on_heap(100'000))};
  for (const size_t bytes : {0, 1, 4096, 65'537, 4 << 20}) {
    for (int copies = 0; copies < 3; ++copies) sent.push_back(filled(one->allocate(bytes)));
  }
  for (size_t index = 0; index < sent.size(); ++index) {
    ASSERT_EQ(one->send(two.id(), with_bulk(numbered(index, Lane::data, 0, index * 500), sent[index])),
              accepted);
  }
  ASSERT_TRUE(bed->await(two, frames, sent.size()));

  const std::vector<Frame> received = two.events(frames);
  first.reset();
  second.reset();
  for (const Frame& frame : received) {
    const uint64_t index = frame.envelope[0];
    EXPECT_TRUE(frame.bulk);
    EXPECT_TRUE(std::ranges::equal(frame.bulk.bytes(), sent.at(index).bytes()));
    EXPECT_TRUE(std::ranges::equal(frame.body, numbered(index, Lane::data, 0, index * 500).body));
  }
}

TEST_P(Contract, BulkWaitsForTheReceiversPoolAndHoldsUpNothing) {
  ASSERT_TRUE(bed->link(one, two));
  constexpr size_t fitting = limits::bulk_pool_bytes / limits::bulk_bytes;
  const Bulk largest = one->allocate(limits::bulk_bytes);
  for (size_t sent = 0; sent < fitting; ++sent)
    one->send(two.id(), with_bulk(numbered(0, Lane::stream), largest));
  ASSERT_TRUE(bed->await(two, frames, fitting));

  one->send(two.id(), with_bulk(numbered(1), one->allocate(8)));
  for (size_t later = 1; later <= 20; ++later) {
    one->send(two.id(), numbered(2));
    ASSERT_TRUE(bed->await(two, frames, fitting + later));
  }
  EXPECT_THAT(two.numbers(), testing::Not(testing::Contains(1)));

  two.forget_frames();
  ASSERT_TRUE(bed->await(two, frames, 1));
  EXPECT_THAT(two.numbers(), ElementsAre(1));
}

TEST_P(Contract, BulkGoesOnceToAReservedBufferAndOtherwiseToThePool) {
  ASSERT_TRUE(bed->link(one, two));
  const auto send = [&](size_t bytes, ReceiveBufferId receive_buffer) {
    Bulk bulk = filled(one->allocate(bytes));
    bulk.set_receive_buffer(receive_buffer);
    two.forget_frames();
    one->send(two.id(), with_bulk(numbered(1), bulk));
    EXPECT_TRUE(bed->await(two, frames, 1));
    const Bulk received = two.events(frames).at(0).bulk;
    EXPECT_TRUE(std::ranges::equal(received.bytes(), bulk.bytes()));
    return received.bytes().data();
  };
  std::vector<std::byte> memory(1 << 20);
  Bulk reserved(std::make_shared<int>(), memory);

  const ReceiveBufferId receive_buffer = two->expect_bulk(reserved);
  EXPECT_EQ(send(600'000, receive_buffer), memory.data());
  EXPECT_NE(send(600'000, receive_buffer), memory.data());
  EXPECT_NE(send(memory.size() + 1, two->expect_bulk(reserved)), memory.data());
  EXPECT_NE(send(8, ReceiveBufferId{99}), memory.data());
  const ReceiveBufferId abandoned = two->expect_bulk(std::exchange(reserved, {}));
  EXPECT_NE(send(8, abandoned), memory.data());
}

TEST_P(Contract, DeviceMemoryIsRefusedWhereItCannotBeCarried) {
  ASSERT_TRUE(bed->link(one, two));
  if (GetParam() != "tcp" && one->carries_device_memory(two.id())) GTEST_SKIP() << "UCX has a GPU here";
  std::array<std::byte, 8> memory{};
  const Bulk on_device(std::make_shared<int>(), memory, Bulk::Place::device);
  EXPECT_EQ(one->send(two.id(), with_bulk(numbered(1), on_device)), no_link);
  EXPECT_THAT(error_of([&] { on_device.bytes(); }), HasSubstr("on a device"));
}

TEST_P(Contract, ALinkThatClosesFreesItsBulkMemory) {
  const auto released = std::make_shared<std::atomic<size_t>>(0);
  two.when_frame = [](const Frame&) { throw Error::invalid("enough"); };
  one.when_up = [&](NodeId peer) {
    one->stop_dialing(two.address());
    for (int sent = 0; sent < 20; ++sent) {
      const Bulk bulk = one->allocate(8 << 20);
      const auto release = [this, bulk, released](void*) {
        ++*released;
        bed->on_change();
      };
      one->send(peer, with_bulk(numbered(1), {std::shared_ptr<void>(this, release), bulk.bytes()}));
    }
  };
  ASSERT_TRUE(bed->link(one, two));
  EXPECT_TRUE(bed->run_until([&] { return *released == 20; }));
}

TEST_P(Contract, MakesOneLinkHoweverItIsDialed) {
  const std::string alias = HostPort{"localhost", HostPort::parse(two.address()).port}.text();
  for (const std::string& address : {one.address(), two.address(), two.address(), alias}) {
    one->dial(address);
    two->dial(one.address());
  }
  ASSERT_TRUE(bed->await(one, ups, 1) && bed->await(two, ups, 1));
  for (size_t round = 1; round <= 50; ++round) {
    ASSERT_EQ(one->send(two.id(), numbered(round)), accepted);
    ASSERT_TRUE(bed->await(two, frames, round));
  }
  EXPECT_EQ(one.count(ups) + two.count(ups), 2);
  EXPECT_EQ(one.count(downs) + two.count(downs) + one.count(refusals), 0);
}

TEST_P(Contract, ANodeThatOnlyDialsLinksByName) {
  const auto client = bed->start("client", "");
  (*client)->dial(HostPort{"localhost", HostPort::parse(one.address()).port}.text());
  ASSERT_TRUE(bed->await(one, ups, 1));
  EXPECT_EQ(one.events(ups).at(0).peer.address, "");
  EXPECT_EQ(one->send(client->id(), numbered(1)), accepted);
  EXPECT_TRUE(bed->await(*client, frames, 1));
}

TEST_P(Contract, RefusesAnotherSecret) {
  const auto outsider = bed->start("outsider", "", "wrong");
  (*outsider)->dial(one.address());
  ASSERT_TRUE(bed->await(*outsider, refusals, 1));
  EXPECT_THAT(outsider->events(refusals), ElementsAre(StartsWith(one.address() + ": its cluster secret")));
  EXPECT_EQ(outsider->count(ups) + one.count(ups), 0);
}

TEST_P(Contract, AMalformedFrameClosesItsLinkOnlyAndTheLinkReturns) {
  two.when_frame = [](const Frame& frame) {
    if (frame.envelope[0] == 13) throw Error::invalid("unlucky");
  };
  const auto third = bed->start("three");
  ASSERT_TRUE(bed->link(one, two) && bed->link(*third, two));
  one->send(two.id(), numbered(13));
  ASSERT_TRUE(bed->await(one, ups, 2) && bed->await(two, ups, 3));
  EXPECT_THAT(two.events(downs), ElementsAre(HasSubstr("unlucky")));
  EXPECT_EQ(third->count(downs), 0);

  one->send(two.id(), numbered(14));
  ASSERT_TRUE(bed->await(two, frames, 1));
  EXPECT_THAT(two.numbers(), ElementsAre(14));
}

TEST_P(Contract, StoppingSendsWhatWasAcceptedAndARestartLinksAgain) {
  ASSERT_TRUE(bed->link(one, two));
  const std::string address = two.address();
  for (uint64_t number = 0; number < 100; ++number)
    two->send(one.id(), numbered(number, Lane::data, 0, 2000));
  two->send(one.id(), with_bulk(numbered(100), two->allocate(1 << 20)));
  two->stop();
  EXPECT_EQ(two->send(one.id(), numbered(1)), no_link);
  ASSERT_TRUE(bed->await(one, downs, 1));
  EXPECT_EQ(one.count(frames), 101);
  EXPECT_THAT(one.events(downs), ElementsAre("it stopped"));
  EXPECT_THAT(one->links(), testing::IsEmpty());

  const auto again = bed->start("two", address);
  ASSERT_TRUE(bed->await(one, ups, 2));
  EXPECT_EQ(one.events(ups).at(1).peer.id, again->id());
  EXPECT_EQ(two.count(downs), 0);
}

TEST_P(Contract, AnObserverMayStopItsTransport) {
  two.when_frame = [&](const Frame&) { two->stop(); };
  one.when_up = [&](NodeId peer) {
    one->send(peer, numbered(1));
    one->send(peer, numbered(2));
  };
  ASSERT_TRUE(bed->link(one, two));
  ASSERT_TRUE(bed->await(one, downs, 1));
  EXPECT_THAT(two.numbers(), ElementsAre(1));
}

TEST_P(Contract, SaysWhyItCannotListenOrDial) {
  EXPECT_THAT(error_of([&] { bed->start("late", one.address()); }), HasSubstr("in use"));
  EXPECT_THAT(error_of([&] { bed->start("odd", "127.0.0.1"); }), HasSubstr("has no port"));
  EXPECT_THAT(error_of([&] { bed->start(std::string(2000, 'n')); }), HasSubstr("too long"));
  EXPECT_THAT(error_of([&] { one->dial("127.0.0.1:70000"); }), HasSubstr("needs a port"));
}

INSTANTIATE_TEST_SUITE_P(Transport, Contract, testing::Values("memory", "shared memory", "tcp"),
                         [](const auto& medium) { return medium.param.substr(0, medium.param.find(' ')); });

}  // namespace
}  // namespace reprise
