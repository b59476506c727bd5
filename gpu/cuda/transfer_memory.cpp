#include "gpu/cuda/transfer_memory.hpp"

#include "schema/error.hpp"
#include "schema/log.hpp"

namespace reprise::cuda {

TransferBuffers::~TransferBuffers() {
  try {
    use_gpu(gpu_);  // Or freeing would start CUDA on another.
  } catch (const Error& failure) {
    log::warn("cuda:{} has failed: {}", gpu_, failure.what());
  }
}

DeviceTransfers::Memory TransferBuffers::take(size_t bytes) {
  const auto keep = [self = shared_from_this()](Buffer* released) {
    const std::unique_ptr<Buffer> buffer(released);
    const std::scoped_lock lock(self->mutex_);
    self->idle_.emplace(buffer->bytes(), std::move(*buffer));
  };
  std::unique_lock lock(mutex_);
  auto idle = idle_.extract(bytes);
  lock.unlock();
  const std::shared_ptr<Buffer> buffer(
      idle ? new Buffer(std::move(idle.mapped())) : new Buffer(Place::device, bytes), keep);
  return {buffer, {buffer->as(), bytes}};
}

size_t TransferBuffers::bytes_to_allocate(size_t bytes) const {
  const std::scoped_lock lock(mutex_);
  return idle_.contains(bytes) ? 0 : bytes;
}

PageDigester::PageDigester(std::span<std::byte> memory, size_t page_bytes)
    : memory_(memory),
      page_bytes_(page_bytes),
      digests_(Place::pinned_host, memory.size() / page_bytes * sizeof(uint64_t)) {}

void PageDigester::receive(const std::byte* from, std::span<std::byte> into,
                           std::span<uint64_t> digests) const {
  ensure(into.data() >= memory_.data() && into.data() + into.size() <= memory_.data() + memory_.size() &&
             into.size() == digests.size() * page_bytes_,
         "digests are of whole pages in transfer memory");
  if (from != into.data()) {
    try_peer_access(from);
    stream_.copy(into.data(), from, into.size());
  }
  const auto words = static_cast<uint32_t>(page_bytes_ / sizeof(uint64_t));
  const auto pages = static_cast<uint32_t>(digests.size());
  digest(stream_.handle(), {reinterpret_cast<uint64_t*>(into.data()), pages, words, words},
         digests_.as<uint64_t>());
  done_.record(stream_);
  done_.await();
  std::copy_n(digests_.as<uint64_t>(), pages, digests.begin());
}

}  // namespace reprise::cuda
