#include <gtest/gtest.h>

#include "actors/shard/block_file.hpp"
#include "actors/shard/cache_folder.hpp"
#include "actors/shard/memory_disk.hpp"
#include "apps/node/cluster_spec.hpp"
#include "apps/sim/fleet_spec.hpp"
#include "apps/workload/traces.hpp"
#include "gpu/model/config/model_config.hpp"
#include "gpu/model/loaders/gguf_tensors.hpp"
#include "gpu/model/loaders/safetensors.hpp"
#include "gpu/model/loaders/weight_loader.hpp"
#include "tests/actors/shard/shard_rig.hpp"
#include "tests/fuzz/target.hpp"

namespace reprise::fuzz {
namespace {

void read_safetensors(std::string_view content) {
  SafetensorsFile file(scratch_file("model.safetensors", content));
  const Tensor tensor = file.find("w", {2, 3});
  std::vector<std::byte> bytes(bytes_of(tensor.type, size_t{tensor.rows} * tensor.columns));
  EXPECT_NO_THROW(file.read(tensor.offset, bytes));
}

void expect_runnable(const ModelConfig& config) {
  for (const LayerSpec& layer : config.layers) {
    const AttentionSpec* spec = layer.attention();
    if (spec == nullptr) continue;
    EXPECT_TRUE(spec->kv_heads > 0 && spec->query_heads % spec->kv_heads == 0);
    EXPECT_TRUE(!spec->rope || 2 * config.ropes.at(*spec->rope).frequencies.size() <= spec->head_size);
  }
  for (const Rope& rope : config.ropes) {
    for (const float frequency : rope.frequencies) EXPECT_TRUE(std::isfinite(frequency));
  }
}

/// An upload for a `WeightLoader` that reads each tensor, which must lie within its file.
struct TensorReader {
  TensorSource& source;

  int operator()(const Tensor& tensor) const {
    EXPECT_LE(tensor.offset + bytes_of(tensor.type, uint64_t{tensor.rows} * tensor.columns),
              tensor.file->size());
    EXPECT_EQ(source.new_reader().read(tensor).size(), size_t{tensor.rows} * tensor.columns);
    return 0;
  }

  int operator()(const StackedTensors& stack) const {
    for (const Tensor& tensor : stack.weights) (*this)(tensor);
    for (const Tensor& tensor : stack.biases) (*this)(tensor);
    return 0;
  }
};

/// The checksum of a header stops nearly every change, so this makes it right again.
std::string with_valid_header(std::string_view input) {
  std::string content(input);
  constexpr size_t checked_bytes = sizeof(block_file::Header) - sizeof(uint64_t);
  if (content.size() < sizeof(block_file::Header)) return content;
  const uint64_t checksum = stable_hash(input.substr(0, checked_bytes));
  std::memcpy(&content[checked_bytes], &checksum, sizeof checksum);
  return content;
}

/// A shard that finds this record on a small disk must go on storing and serving.
void start_shard_with(const BlockRecord& record, std::vector<std::byte> bytes) {
  constexpr size_t block_bytes = 64;
  SimulatedScheduler scheduler(1);
  const auto disk = std::make_shared<MemoryDisk>(
      4 * block_bytes, [&](Duration delay, auto action) { scheduler.after(delay, std::move(action)); });
  disk->files[record.serial] = {record, std::move(bytes)};
  ShardRig rig(scheduler, size_t{1} << 20, disk, block_bytes);
  rig.format = FormatId{~std::to_underlying(record.address.format)};
  scheduler.run_for(std::chrono::milliseconds(10));
  rig.store(samples::chain(0, 6), samples::claim(std::chrono::minutes(1)));
  scheduler.run_for(std::chrono::milliseconds(10));
  EXPECT_EQ(rig.fetch(samples::chain(0, 6)).size(), 6);
}

void expect_playable(const workload::Script& script, uint32_t context_tokens) {
  EXPECT_TRUE(script.start >= Seconds(0) && std::isfinite(script.start.count()));
  for (const workload::Turn& turn : script.turns) {
    EXPECT_TRUE(turn.pause >= Seconds(0) && std::isfinite(turn.pause.count()));
    EXPECT_LE(turn.prompt_tokens + turn.reply_tokens, context_tokens);
    for (const workload::Script& sub_agent : turn.sub_agents) expect_playable(sub_agent, context_tokens);
  }
}

}  // namespace

/// A config.json, the header of a safetensors file, or the whole of one.
void read_model_file(std::string_view input) {
  if (input.contains("model_type")) {
    expect_runnable(ModelConfig::load(scratch_file("config.json", input).parent_path()));
  } else if (input.starts_with('{')) {
    const auto length = std::bit_cast<std::array<char, 8>>(uint64_t{input.size()});
    read_safetensors(std::string(length.data(), length.size()).append(input).append(64, '\1'));
  } else {
    read_safetensors(input);
  }
}

/// A whole GGUF file. No prefix of a sound one may look damaged.
void read_gguf(std::string_view input) {
  const auto path = scratch_file("model.gguf", input);
  const ModelConfig config = ModelConfig::load(path);
  expect_runnable(config);
  for (size_t size = 0; size < input.size(); size = 2 * size + 1)
    EXPECT_NO_THROW(GgufHeader::parse(input.substr(0, size), input.size(), "a prefix"));
  GgufTensors tensors(path, config);
  TensorReader reader{tensors};
  WeightLoader(config, tensors, reader).load();
}

void read_disk_block(std::string_view input) {
  static const auto path = scratch_file("disk/beside", "").parent_path() / "cache";
  static const CacheFolder folder(path);
  constexpr uint64_t serial = 0x2a;
  scratch_file(path / "reprise.blocks" / block_file::name_of(serial), with_valid_header(input));
  const auto record = folder.inspect(serial);
  if (!record) throw Error::invalid("the header is not sound");

  ASSERT_EQ(record->bytes, input.size() - sizeof(block_file::Header));
  std::vector<std::byte> bytes(record->bytes);
  const bool is_read = folder.read({*record, bytes}) == Disk::Outcome::done;
  const auto written = std::as_bytes(std::span(input).last(record->bytes));
  EXPECT_EQ(is_read, block_checksum(record->address, written) == record->checksum);
  start_shard_with(*record, std::move(bytes));
}

void read_trace_file(std::string_view input) {
  constexpr uint32_t context_tokens = 1000;
  workload::Workload traffic = workload::read_trace(scratch_file("trace.jsonl", input));
  traffic.fit_to(context_tokens);
  for (const workload::Script& script : traffic.scripts) expect_playable(script, context_tokens);
}

/// A cluster file, a tenants file or a fleet file.
void read_settings_file(std::string_view input) {
  const FileReader read_keys = [](const auto&) { return std::string("# a comment\n0123456789abcdef0123\n"); };
  if (input.contains("nodes.")) {
    const ClusterSpec cluster = ClusterSpec::parse(input, "cluster.toml");
    std::set<std::string> names;
    for (const NodeSpec& node : cluster.nodes) {
      EXPECT_EQ(node_name_error(node.name), std::nullopt);
      EXPECT_TRUE(names.insert(node.name).second);
    }
  } else if (input.contains("tenants.")) {
    parse_tenants(input, "tenants.toml", read_keys);
  } else {
    const auto fleet = sim::FleetSpec::read(Settings::parse(input, "fleet.toml"));
    EXPECT_GT(fleet.node_count(), 0);
    EXPECT_GT(fleet.engine().block_tokens, 0);
  }
}

}  // namespace reprise::fuzz
