#include <array>
#include <cstring>

#include "apps/vllm/copier.hpp"
#include "gpu/cuda/runtime.hpp"
#include "schema/error.hpp"

namespace reprise::connector {
namespace {

/// A pair of equal buffers, on the device and in pinned host memory.
struct Staging {
  explicit Staging(size_t bytes)
      : device(cuda::Place::device, bytes), host(cuda::Place::pinned_host, bytes) {}

  void upload(const cuda::Stream& stream, std::span<const std::byte> bytes) const {
    std::memcpy(host.as(), bytes.data(), bytes.size());
    stream.copy(device.as(), host.as(), bytes.size());
  }

  cuda::Buffer device;
  cuda::Buffer host;
};

/// The `Copier` for GPU pages. A kernel packs a run on the device, so that it crosses the bus in one copy,
/// beside the engine's work.
class CudaCopier : public Copier {
 public:
  CudaCopier(const PageLayout& layout, uint32_t gpu)
      : layout_(layout),
        gpu_(gpu),
        regions_(std::span(layout.regions).size_bytes()),
        slots_(layout.run_blocks() * sizeof(uint32_t)),
        blocks_(size_t{layout.run_blocks()} * layout.block_bytes) {
    regions_.upload(stream_, std::as_bytes(std::span(layout.regions)));
    finish();
  }

  void move(Direction direction, std::span<const uint32_t> slots, std::span<std::byte> blocks) override {
    ensure(slots.size() <= layout_.run_blocks() && blocks.size() == slots.size() * layout_.block_bytes,
           "a move is one run, with a block for each slot");
    cuda::use_gpu(gpu_);
    slots_.upload(stream_, std::as_bytes(slots));
    if (direction == Direction::scatter) blocks_.upload(stream_, blocks);
    queue_move(stream_.handle(), {.direction = direction,
                                  .regions = regions_.device.as<PlacedRegion>(),
                                  .region_count = static_cast<uint32_t>(layout_.regions.size()),
                                  .page_parts = layout_.page_parts,
                                  .slots = slots_.device.as<uint32_t>(),
                                  .slot_count = static_cast<uint32_t>(slots.size()),
                                  .blocks = blocks_.device.as(),
                                  .block_bytes = layout_.block_bytes,
                                  .unit_bytes = layout_.unit_bytes});
    if (direction == Direction::scatter) return finish();
    stream_.copy(blocks_.host.as(), blocks_.device.as(), blocks.size());
    finish();
    std::memcpy(blocks.data(), blocks_.host.as(), blocks.size());
  }

 private:
  /// Sleeps, since the engine's own threads need the cores.
  void finish() const {
    finished_.record(stream_);
    finished_.await();
  }

  PageLayout layout_;
  uint32_t gpu_;
  Staging regions_;
  Staging slots_;
  Staging blocks_;
  cuda::Stream stream_;
  cuda::Event finished_;
};

/// Scatters two blocks over scratch pages, and reads them back with the kernel and with the CPU's copier.
void check_kernel(uint32_t unit_bytes, uint32_t gpu) {
  const uint32_t run_bytes = 3 * unit_bytes;
  const Staging pool(48 * size_t{run_bytes});
  const auto layout_at = [&](void* base) {
    const uint64_t run = run_bytes;
    const reprise_region region{base, 24 * run, run, 12 * run, 2 * run, 2, 6, run_bytes};
    return PageLayout({.regions = &region, .region_count = 1, .pages = 2, .page_parts = 2});
  };
  constexpr std::array<uint32_t, 2> slots{3, 0};
  const PageLayout layout = layout_at(pool.device.as());
  std::vector<std::byte> sent(slots.size() * layout.block_bytes);
  for (size_t index = 0; index < sent.size(); ++index) sent[index] = static_cast<std::byte>(index % 251);

  std::vector<std::byte> by_kernel(sent.size());
  CudaCopier copier(layout, gpu);
  copier.move(Direction::scatter, slots, sent);
  copier.move(Direction::gather, slots, by_kernel);

  std::vector<std::byte> by_cpu(sent.size());
  const cuda::Stream stream;
  stream.copy(pool.host.as(), pool.device.as(), pool.host.bytes());
  stream.finish();
  make_cpu_copier(layout_at(pool.host.as()))->move(Direction::gather, slots, by_cpu);
  if (by_kernel != sent || by_cpu != sent)
    throw Error::unavailable("on this GPU, the kernel that moves blocks does not agree with the CPU");
}

}  // namespace

std::unique_ptr<Copier> make_cuda_copier(const PageLayout& layout, uint32_t gpu) {
  if (gpu >= cuda::count_gpus()) throw Error::invalid("there is no GPU " + std::to_string(gpu));
  cuda::use_gpu(gpu);
  check_kernel(layout.unit_bytes, gpu);
  return std::make_unique<CudaCopier>(layout, gpu);
}

}  // namespace reprise::connector
