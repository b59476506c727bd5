#include <algorithm>
#include <future>
#include <latch>
#include <numeric>
#include <random>
#include <set>

#include "gpu/cuda/tuning.hpp"
#include "tests/gpu/cuda/gpu_test.hpp"
#include "tests/gpu/cuda/twin_engines.hpp"

namespace reprise {
namespace {

struct HeadsCase {
  uint32_t query_heads;
  uint32_t kv_heads;
  uint32_t head_size;
  bool extras;
};

class CudaSelfCheck : public testing::TestWithParam<HeadsCase> {};

TEST_P(CudaSelfCheck, PassesWithRoomToSpare) {
  const auto [query_heads, kv_heads, head_size, extras] = GetParam();
  ModelConfig config = awkward_config(query_heads, kv_heads, head_size);
  config.tied_head = extras;
  for (LayerSpec& layer : config.layers) {
    layer.attention()->qkv_bias = layer.attention()->output_bias = layer.attention()->head_norms = extras;
    layer.mlp = {.size = extras ? 141U : 144U, .bias = extras};
  }
  const double difference = check_cuda_kernels(config, first_gpu());
  RecordProperty("difference", std::to_string(difference));
  EXPECT_GT(difference, 0);
  EXPECT_LT(difference, head_size < 64 ? 0.04 : 0.025);
}

INSTANTIATE_TEST_SUITE_P(Heads, CudaSelfCheck,
                         testing::Values(HeadsCase{32, 8, 128, false}, HeadsCase{9, 3, 64, false},
                                         HeadsCase{7, 1, 70, true}, HeadsCase{2, 2, 256, true},
                                         HeadsCase{19, 1, 10, false}, HeadsCase{1, 1, 2, true}));

TEST(CudaEngine, RandomBatchesOnScatteredDirtyPagesAgreeWithTheCpu) {
  TwinEngines twins(awkward_config(), {17, 70, 333, 420});
  std::mt19937 random(1);
  while (!twins.finished()) {
    std::vector<TwinEngines::Chunk> chunks;
    for (uint32_t sequence = 0; sequence < 4; ++sequence) {
      constexpr std::array sizes{0U, 1U, 1U, 5U, 17U, 64U};
      chunks.push_back({sequence, sizes[random() % sizes.size()], static_cast<uint32_t>(random() % 4)});
    }
    std::ranges::shuffle(chunks, random);
    twins.step(chunks);
  }
}

TEST(CudaEngine, GraphsServeBatchesOfChangingMembersAndLengths) {
  TwinEngines twins(awkward_config(), {300, 40, 40, 40, 40, 40, 40, 40, 40, 40, 40});
  twins.step({{0, 250, 0}});
  // The first sequence becomes long enough to split while its graphs are in use.
  for (const uint32_t members : {1, 3, 4, 11, 9, 1, 3, 5, 7, 2, 10, 2, 1}) {
    std::vector<TwinEngines::Chunk> chunks;
    chunks.reserve(members);
    for (uint32_t sequence = members; sequence-- > 0;) chunks.push_back({sequence, 1, 1});
    twins.step(chunks);
  }
}

TEST(CudaEngine, AppendsAndDecodingAfter100000PositionsAgreeWithTheCpu) {
  ModelConfig config = awkward_config(2, 1);
  config.context_tokens = 131'072;
  TwinEngines twins(config, {90, 20});
  twins.step({{0, 64, 0}, {1, 9, 0}});
  twins.stretch(0, 1600);
  twins.step({{0, 20, 3}, {1, 1, 1}});
  twins.step({{0, 1, 1}, {1, 1, 1}});
}

class CudaEngineTest : public testing::Test {
 protected:
  static constexpr uint32_t pages = 90;

  static ModelConfig with_large_pages() {
    ModelConfig config = awkward_config(2, 2, 130);
    config.layers.resize(4, config.layers.front());
    return config;
  }

  std::unique_ptr<Engine> engine =
      make_cuda_engine(random_cuda_model(with_large_pages()), {pages * 16, 32, 4});
};

TEST_F(CudaEngineTest, PagesGoToAndFromPinnedAndPlainMemoryInAnyMixture) {
  const size_t page_bytes = engine->info().page_bytes;
  ASSERT_GT(pages * page_bytes * 3 / 4, 2 * tuning::cuda_staging_bytes) << "a staging buffer must be reused";
  std::vector<std::byte> plain(pages * page_bytes + 1);
  const auto pinned = engine->allocate_host(pages * page_bytes);
  const auto scattered = [&](uint32_t stride) {
    std::vector<PageCopy> copies;
    for (uint32_t nth = 0; nth < pages; ++nth) {
      std::byte* memory = nth % 4 == 0 ? pinned.data() : plain.data() + 1;
      copies.push_back({Page{nth * stride % pages}, memory + nth * page_bytes});
    }
    return copies;
  };
  const auto contents = [&](Page page) {
    std::vector<std::byte> bytes(page_bytes, static_cast<std::byte>(page));
    bytes.back() = ~bytes.back();
    return bytes;
  };

  for (const auto& [page, host] : scattered(7)) std::ranges::copy(contents(page), host);
  copy_pages(*engine, &Engine::write_pages, scattered(7));
  copy_pages(*engine, &Engine::read_pages, scattered(11));
  for (const auto& [page, host] : scattered(11))
    EXPECT_TRUE(std::vector(host, host + page_bytes) == contents(page));
}

TEST_F(CudaEngineTest, PagesPassThroughTransferMemoryAndTheirDigestsTellThemApart) {
  const size_t page_bytes = engine->info().page_bytes;
  std::vector<uint64_t> words(page_bytes / sizeof(uint64_t));
  const auto host = std::as_writable_bytes(std::span(words));
  const auto write = [&](Page page) { copy_pages(*engine, &Engine::write_pages, {{page, host.data()}}); };
  std::ranges::iota(words, 0);
  write(Page{9});
  write(Page{2});
  words.back() ^= uint64_t{1} << 63;
  write(Page{7});
  std::swap(words[0], words[1]);
  write(Page{0});

  DeviceTransfers& transfers = *engine->device_transfers();
  const auto sent = transfers.memory().addresses.first(4 * page_bytes);
  const auto landed = transfers.memory().addresses.last(4 * page_bytes);
  std::array<uint64_t, 4> given{};
  std::array<uint64_t, 4> taken{};
  await_done(
      [&](const auto& done) { transfers.gather({Page{9}, Page{2}, Page{7}, Page{0}}, sent, given, done); });
  await_done([&](const auto& done) { transfers.receive(sent.data(), landed, taken, done); });
  EXPECT_EQ(taken, given);
  EXPECT_EQ(given[0], given[1]);
  EXPECT_EQ(std::set(given.begin(), given.end()).size(), 3);

  std::vector<std::byte> back(page_bytes);
  copy_pages(*engine, &Engine::write_pages, {{Page{5}, landed.last(page_bytes).data()}});
  copy_pages(*engine, &Engine::read_pages, {{Page{5}, back.data()}});
  EXPECT_TRUE(std::ranges::equal(back, host));
}

TEST_F(CudaEngineTest, CopiesRunBesideAStep) {
  const auto host = engine->allocate_host(engine->info().page_bytes);
  const auto copied = std::make_shared<std::latch>(1);
  engine->submit({}, [copied](const StepResult&) { copied->wait(); });
  copy_pages(*engine, &Engine::read_pages, {{Page{3}, host.data()}});
  copy_pages(*engine, &Engine::write_pages, {{Page{4}, host.data()}});
  copied->count_down();
  EXPECT_THAT(run_step(*engine, {}).sampled, testing::IsEmpty());
}

TEST(CudaEngine, ACallbackMayDestroyTheEngineAndTheRestIsAbandoned) {
  // The engine's own thread then frees it, and lets go of the model last of all.
  const auto model = random_cuda_model(awkward_config());
  const auto freed = std::make_shared<std::promise<void>>();
  auto engine =
      make_cuda_engine({model.get(), [freed](const CudaModel*) { freed->set_value(); }}, {16, 1, 1});

  std::latch all_submitted(1);
  engine->submit({}, [&](const StepResult&) {
    all_submitted.wait();
    engine.reset();
  });
  bool later_done = false;
  engine->submit({}, [&](const StepResult&) { later_done = true; });
  all_submitted.count_down();
  freed->get_future().wait();
  EXPECT_FALSE(later_done);
}

TEST(CudaEngine, ItsBlocksAreNotTheCpus) {
  RandomTensors tensors;
  const FormatId format = info_of(*random_cuda_model(awkward_config())).format;
  EXPECT_EQ(format, info_of(*random_cuda_model(awkward_config())).format);
  EXPECT_NE(format, info_of(*random_cuda_model(awkward_config(6, 2, 16))).format);
  EXPECT_NE(format, cache_info_of(*load_cpu_model(awkward_config(), tensors), default_kv_bits).format);
}

}  // namespace
}  // namespace reprise
