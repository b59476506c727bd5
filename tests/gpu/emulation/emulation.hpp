#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "gpu/cuda/tuning.hpp"

/// A GPU made of the CPU, on which the CUDA engine's own source runs. Wherever CUDA leaves something open, it
/// takes the least convenient choice:
///
/// - A stream's work is done only when the host waits for it, and `cp.async` lands only when its thread does.
/// - A warp runs alone as far as the next barrier. The order of warps and of blocks keeps changing.
/// - New memory holds NaN, and the host cannot touch the device's: that faults, or ASan reports it.
namespace reprise::emulation {

/// The faults that a test can inject.
enum class Fault {
  none,
  /// The tensor cores take the halves of their right side the wrong way round.
  swapped_fragments,
  /// cuBLAS overwrites where it should add.
  ignored_beta,
  /// A graph lacks its last kernel.
  short_graphs,
  /// `ex2` is a tenth too steep.
  steep_exponential,
  /// A copy within device memory leaves out its last byte.
  short_device_copies,
};

struct Machine {
  int driver_version = 13000;
  /// Of each GPU: 90 for sm_90.
  std::vector<int> architectures{90};
  size_t memory_bytes = tuning::cuda_spare_bytes + (size_t{448} << 20);
  Fault fault = Fault::none;
};

struct Counts {
  size_t host_waits = 0;
  size_t allocations = 0;
  size_t kernel_launches = 0;
  size_t captures = 0;
  size_t graph_launches = 0;
  /// Between the host and a device, in either direction.
  std::map<size_t, size_t> bus_copies_by_size;
};

/// For use while the GPUs are idle. At first, REPRISE_EMULATED_GPUS may give their number, and
/// REPRISE_EMULATED_FAULT that of a `Fault`.
Machine& machine();
Counts& counts();

/// Copies at once, as a network card does that reaches the memory of the host and of every GPU.
void copy_as_nic(void* to, const void* from, size_t bytes);

}  // namespace reprise::emulation
