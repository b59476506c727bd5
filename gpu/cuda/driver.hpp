#pragma once

namespace reprise::cuda {

/// Whether NVIDIA's driver is installed and does not report that it has no GPU for this process. It uses
/// nothing from the toolkit, so it works with any driver version and in a build without CUDA.
bool is_gpu_present();

}  // namespace reprise::cuda
