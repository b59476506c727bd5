// A worker, given messages that no correct peer would send.

#include <gmock/gmock.h>

#include "actors/runtime/runtime.hpp"
#include "actors/worker/worker.hpp"
#include "gpu/timed/timed_engine.hpp"
#include "schema/cluster.capnp.h"
#include "schema/job_wire.hpp"
#include "schema/limits.hpp"

namespace reprise {
namespace {

using namespace std::chrono_literals;

/// Plays a worker's router, session and peers. It keeps what it hears, and leaves fetches to the test.
class FakePeer : public Actor {
 public:
  using Actor::door, Actor::reply, Actor::request, Actor::self, Actor::send, Actor::subscribe;

  size_t tokens = 0;
  std::vector<Message> fetches;
  size_t load_queries = 0;
  Load load;
  std::vector<JobReport> reports;

 private:
  void start() override {
    on(&FakePeer::on_progress);
    on(&FakePeer::on_load);
    on_request(&FakePeer::on_fetch);
    on_request(&FakePeer::on_enquire);
  }

  void on_progress(wire::Progress::Reader progress) { tokens += progress.getTokens().size(); }
  void on_fetch(wire::Fetch::Reader /*fetch*/) { fetches.push_back(message()); }

  void on_load(wire::LoadEvent::Reader event) {
    load = wire::read(event);
    for (const auto report : event.getJobs()) reports.push_back(wire::read(report));
  }

  /// As a worker that takes no jobs.
  void on_enquire(wire::Enquire::Reader /*enquire*/) {
    ++load_queries;
    reply(Message::of<wire::LoadEvent>());
  }
};

class BadPeers : public testing::Test {
 protected:
  BadPeers() {
    auto fake = std::make_unique<FakePeer>();
    peer = fake.get();
    runtime.spawn(std::move(fake), {std::string(role::worker), "peer"});
    start_worker({std::string(role::worker), "worker"});
  }

  void start_worker(Member member) {
    const Defer defer = [this](Duration delay, auto action) { scheduler.after(delay, std::move(action)); };
    worker = runtime.spawn(make_worker(make_timed_engine({}, defer)), std::move(member));
    act([this] { peer->subscribe<wire::LoadEvent>(worker, true); });
  }

  /// In the peer's turn. Then a second passes.
  void act(Task task) {
    peer->door().post(std::move(task));
    scheduler.run_for(1s);
  }

  Job valid_job(uint64_t number) const {
    return {.id = {CallId{number}},
            .session = peer->self(),
            .tokens = Tokens(1000, 1),
            .prompt_tokens = 1000,
            .max_tokens = 4,
            .credit_tokens = 4};
  }

  void generate(const Job& job) {
    const Message question = Message::of<wire::Generate>([&](auto out) {
      wire::write(out, job);
      wire::write(out.initGuidance(), job.routing_hints);
    });
    act([&] { peer->send(worker, question); });
  }

  /// Of the keys from 0 up.
  void prefetch(uint32_t blocks, const RoutingHints& routing_hints) {
    ask<wire::Prefetched>(Message::of<wire::Prefetch>([&](auto out) {
      auto keys = out.initKeys(blocks);
      for (uint32_t block = 0; block < blocks; ++block) wire::write(keys[block], BlockKey{block});
      wire::write(out.initGuidance(), routing_hints);
    }));
  }

  template <class Reply>
  void ask(const Message& question) {
    act([&] {
      peer->request<Reply>(worker, question, 1min, [this](const auto& reply) { answers += reply ? 1 : 0; });
    });
  }

  SimulatedScheduler scheduler{1};
  size_t answers = 0;
  Runtime runtime{scheduler, 1};
  FakePeer* peer = nullptr;
  Address worker;
};

TEST_F(BadPeers, AJobThatCannotBeReadIsDroppedAndTheNextIsServed) {
  Job job = valid_job(1);
  job.routing_hints.call_class = std::bit_cast<CallClass>(uint8_t{7});
  generate(job);
  EXPECT_EQ(peer->tokens, 0);
  generate(valid_job(2));
  EXPECT_EQ(peer->tokens, 4);
}

TEST_F(BadPeers, AWorkerThatIsNamedAsItsOwnPrefillerComputesThePrompt) {
  Job job = valid_job(1);
  job.routing_hints.remote_prefill = {worker};
  generate(job);
  EXPECT_EQ(peer->tokens, 4);
}

TEST_F(BadPeers, APrefetchGetsNoRemotePrefill) {
  prefetch(100, {.remote_prefill = RemotePrefillTarget{peer->self()}});
  EXPECT_EQ(answers, 1);
}

TEST_F(BadPeers, APrefetchIsAnsweredEvenIfItIsCancelled) {
  prefetch(2, {.sources = {{0, 2, {peer->self()}}}});
  const AttemptId id = peer->reports.at(0).id;
  act([&] {
    peer->send(worker, Message::of<wire::Cancel>([&](auto out) { wire::write(out.initId(), id); }));
  });
  scheduler.run_for(limits::block_fetch_wait);
  EXPECT_EQ(answers, 1);
}

TEST_F(BadPeers, BlocksThatAreSentTwiceCountOnce) {
  prefetch(2, {.sources = {{0, 2, {peer->self()}}}});
  const size_t page_bytes = peer->load.page_bytes;
  const Bulk zeros = Bulk::on_heap(4 * page_bytes);
  std::ranges::fill(zeros.bytes(), std::byte{0});
  Message blocks = Message::of<wire::Blocks>([&](auto out) {
    auto found = out.initFound(4);
    for (uint32_t nth = 0; nth < found.size(); ++nth) {
      found[nth].setIndex(nth % 2);
      found[nth].setChecksum(block_checksum({peer->load.format, {nth % 2}}, zeros.bytes().first(page_bytes)));
    }
  });
  blocks.bulk = zeros;
  act([&] { peer->reply(peer->fetches.at(0), blocks); });
  EXPECT_EQ(peer->load.held_pages, 2);
  EXPECT_EQ(peer->load.totals.missed_blocks, 0);
}

TEST_F(BadPeers, AWorkerThatIsNoMemberCanBeDrained) {
  start_worker({});
  ask<wire::Done>(Message::of<wire::Drain>());
  EXPECT_EQ(answers, 1);
}

TEST_F(BadPeers, AReaderThatHoldsUpADrainCostsPeersTwoLoadQueriesASecond) {
  Job job = valid_job(1);
  job.credit_tokens = 1;
  generate(job);
  ask<wire::Done>(Message::of<wire::Drain>());
  scheduler.run_for(9s);
  EXPECT_THAT(peer->load_queries, testing::AllOf(testing::Ge(18), testing::Le(21)));
  EXPECT_EQ(answers, 0);

  act([&] {
    peer->send(worker, Message::of<wire::Credit>([&](auto out) {
                 wire::write(out.initId(), job.id);
                 out.setTokens(4);
               }));
  });
  EXPECT_EQ(peer->tokens, 4);
  EXPECT_EQ(answers, 1);
}

}  // namespace
}  // namespace reprise
