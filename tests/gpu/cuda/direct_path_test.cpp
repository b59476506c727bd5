// Two workers on emulated GPUs, whose memory the host cannot touch, hand each other blocks.

#include "actors/runtime/runtime.hpp"
#include "actors/worker/worker.hpp"
#include "schema/job_wire.hpp"
#include "schema/log.hpp"
#include "schema/tuning.hpp"
#include "tests/gpu/cuda/gpu_test.hpp"
#include "tests/gpu/cuda/virtual_time_engine.hpp"
#include "tests/gpu/emulation/emulation.hpp"
#include "transport/memory/memory_network.hpp"

namespace reprise {
namespace {

using namespace std::chrono_literals;

constexpr uint32_t prompt_blocks = 5;
constexpr uint32_t prompt_tokens = prompt_blocks * tuning::block_tokens;
constexpr size_t page_bytes = 8192;
constexpr size_t prompt_bytes = prompt_blocks * page_bytes;

struct Outcome {
  std::optional<Progress> progress;
  Load load;

  uint32_t fetched_tokens() const { return progress.value().cached_tokens[Tier::peer]; }
  SampledToken token() const { return progress.value().tokens.at(0); }
};

/// Takes the place of a router and a session for one job.
class JobRunner final : public Actor {
 public:
  JobRunner(Address worker, Job job, std::shared_ptr<Outcome> outcome)
      : worker_(worker), job_(std::move(job)), outcome_(std::move(outcome)) {}

 private:
  void start() override {
    on(&JobRunner::on_progress);
    on(&JobRunner::on_load);
    subscribe<wire::LoadEvent>(worker_);
    job_.session = self();
    send(worker_, Message::of<wire::Generate>([&](auto out) {
           wire::write(out, job_);
           wire::write(out.initGuidance(), job_.routing_hints);
         }));
  }

  void on_progress(wire::Progress::Reader progress) { outcome_->progress = wire::read(progress); }
  void on_load(wire::LoadEvent::Reader load) { outcome_->load = wire::read(load); }

  Address worker_;
  Job job_;
  std::shared_ptr<Outcome> outcome_;
};

struct Shape {
  /// Whether its node's NIC can access device memory.
  bool has_gpu_direct = true;
  uint32_t kv_tokens = 256;
  uint32_t host_tokens = 0;
  /// Room for one run, so that a leak shows in the next.
  size_t transfer_bytes = prompt_bytes;
};

class DirectPathTest : public testing::Test {
 protected:
  struct Node {
    std::unique_ptr<Transport> transport;
    std::unique_ptr<Runtime> runtime;
  };

  struct Worker {
    Runtime* runtime = nullptr;
    Address address;
  };

  DirectPathTest() {
    log::start(log::Level::error);
    emulation::machine().architectures = {90, 90};
  }

  Runtime& start_node(const std::string& name, bool has_gpu_direct) {
    const MemoryNetwork::DeviceCopy nic = [this](std::span<std::byte> to, std::span<const std::byte> from) {
      emulation::copy_as_nic(to.data(), from.data(), from.size());
      direct_bytes += from.size();
      if (after_direct_copy) after_direct_copy(to);
    };
    Node& node = nodes[name];
    node.transport =
        network.join({{NodeId{nodes.size()}, name, name + ":1"}, "secret"}, has_gpu_direct ? nic : nullptr);
    node.runtime = std::make_unique<Runtime>(scheduler, *node.transport);
    node.transport->dial("requester:1");
    scheduler.run_for(1s);
    return *node.runtime;
  }

  Worker start_worker(Runtime& node, uint32_t gpu, const Shape& shape) {
    auto engine =
        make_cuda_engine(random_cuda_model(awkward_config(2, 1, 14), gpu), {shape.kv_tokens, 128, 4});
    EXPECT_EQ(engine->info().page_bytes, page_bytes);
    auto on_virtual_time =
        std::make_unique<VirtualTimeEngine>(std::move(engine), defer, shape.transfer_bytes);
    const WorkerOptions options{.host_tokens = shape.host_tokens, .always_fetch = true};
    return {&node, node.spawn(make_worker(std::move(on_virtual_time), options))};
  }

  void start_workers(const Shape& of_source, const Shape& of_requester) {
    requester = start_worker(start_node("requester", of_requester.has_gpu_direct), 0, of_requester);
    source = start_worker(start_node("source", of_source.has_gpu_direct), 1, of_source);
  }

  /// One token after a prompt of `prompt_blocks` and one token.
  Outcome generate(const Worker& worker, Token first_token, std::vector<Address> peers = {}) {
    Job job{.id = {CallId{++jobs}}, .prompt_tokens = prompt_tokens + 1, .max_tokens = 1, .credit_tokens = 1};
    for (uint32_t nth = 0; nth <= prompt_tokens; ++nth) job.tokens.push_back(first_token + nth);
    job.sampling = {.temperature = 0, .top_logprobs = 3};
    job.routing_hints.sources = {{0, prompt_blocks, std::move(peers)}};

    const auto outcome = std::make_shared<Outcome>();
    worker.runtime->spawn(std::make_unique<JobRunner>(worker.address, std::move(job), outcome));
    EXPECT_TRUE(scheduler.run_until([&] { return outcome->progress.has_value(); }, 1min));
    scheduler.run_for(1s);
    EXPECT_EQ(outcome->load.claimed_pages, 0);
    return *outcome;
  }

  /// What the source answers from its cache, which the requester must match to the bit.
  SampledToken warm_source(Token first_token) {
    generate(source, first_token);
    return generate(source, first_token).token();
  }

  void expect_whole_fetch(Token first_token, const SampledToken& expected) {
    const Outcome outcome = generate(requester, first_token, {source.address});
    EXPECT_EQ(outcome.fetched_tokens(), prompt_tokens);
    EXPECT_EQ(outcome.token(), expected);
  }

  /// Gives how many times a page crossed between a device and the host.
  size_t expect_whole_fetch(Token first_token) {
    const SampledToken expected = warm_source(first_token);
    emulation::counts() = {};
    expect_whole_fetch(first_token, expected);
    return emulation::counts().bus_copies_by_size[page_bytes];
  }

  SimulatedScheduler scheduler{1};
  Defer defer = [this](Duration delay, std::function<void()> action) {
    scheduler.after(delay, std::move(action));
  };
  MemoryNetwork network{[this] { return scheduler.now(); }, defer, 1};
  std::map<std::string, Node> nodes;
  Worker source;
  Worker requester;
  uint64_t jobs = 0;
  size_t direct_bytes = 0;
  std::function<void(std::span<std::byte>)> after_direct_copy;
};

TEST_F(DirectPathTest, BlocksGoFromDeviceToDeviceAndTheirRoomComesBack) {
  start_workers({}, {});
  for (const Token first_token : {0, 1}) EXPECT_EQ(expect_whole_fetch(first_token), 0);
  EXPECT_EQ(direct_bytes, 2 * prompt_bytes);
}

TEST_F(DirectPathTest, WorkersOfOneNodeNeedNoGpuDirect) {
  Runtime& node = start_node("requester", false);
  requester = start_worker(node, 0, {});
  source = start_worker(node, 1, {});
  for (const Token first_token : {0, 1}) EXPECT_EQ(expect_whole_fetch(first_token), 0);
}

struct StagingCase {
  std::string name;
  Shape source;
  Shape requester;
};

class Staging : public DirectPathTest, public testing::WithParamInterface<StagingCase> {};

TEST_P(Staging, TakesOver) {
  start_workers(GetParam().source, GetParam().requester);
  EXPECT_EQ(expect_whole_fetch(0), 2 * prompt_blocks);
  EXPECT_EQ(direct_bytes, 0);
}

INSTANTIATE_TEST_SUITE_P(
    DirectPath, Staging,
    testing::Values(StagingCase{"SourceHasNoGpuDirect", {.has_gpu_direct = false}, {}},
                    StagingCase{"RequesterHasNoGpuDirect", {}, {.has_gpu_direct = false}},
                    StagingCase{"SourceHasNoRoom", {.transfer_bytes = prompt_bytes - 1}, {}},
                    StagingCase{"RequesterHasNoRoom", {}, {.transfer_bytes = prompt_bytes - 1}}),
    [](const auto& test) { return test.param.name; });

TEST_F(DirectPathTest, ARunThatIsPartlyInTheHostTierIsStaged) {
  start_workers({.kv_tokens = 128, .host_tokens = 256}, {});
  const SampledToken expected = warm_source(0);
  const uint64_t evictions = generate(source, 1).load.totals.evictions;
  EXPECT_TRUE(evictions > 0 && evictions < prompt_blocks) << evictions;
  expect_whole_fetch(0, expected);
  EXPECT_EQ(direct_bytes, 0);
}

TEST_F(DirectPathTest, ADamagedBlockIsComputedInstead) {
  start_workers({}, {});
  after_direct_copy = [](std::span<std::byte> landed) {
    std::byte last{};
    emulation::copy_as_nic(&last, &landed.back(), 1);
    last ^= std::byte{1};
    emulation::copy_as_nic(&landed.back(), &last, 1);
  };
  const SampledToken expected = warm_source(0);
  const Outcome outcome = generate(requester, 0, {source.address});
  EXPECT_EQ(outcome.fetched_tokens(), prompt_tokens - tuning::block_tokens);
  EXPECT_EQ(outcome.load.totals.damaged_blocks, 1);
  EXPECT_NEAR(outcome.token().logprob, expected.logprob, 0.05);
}

TEST_F(DirectPathTest, APeerThatIsLostInMidTransferCostsOnlyComputing) {
  start_workers({}, {});
  after_direct_copy = [this](auto) { defer({}, [this] { network.crash("source"); }); };
  const SampledToken expected = generate(source, 0).token();
  const Outcome outcome = generate(requester, 0, {source.address});
  EXPECT_EQ(direct_bytes, prompt_bytes);
  EXPECT_EQ(outcome.fetched_tokens(), 0);
  EXPECT_NEAR(outcome.token().logprob, expected.logprob, 0.05);

  after_direct_copy = {};
  source = start_worker(start_node("another", true), 1, {});
  EXPECT_EQ(expect_whole_fetch(1), 0);
}

}  // namespace
}  // namespace reprise
