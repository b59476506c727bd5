#pragma once

namespace reprise::cuda {

/// Whether NVIDIA's driver is installed and does not say that it has no GPU for this process. It takes no
/// part of the toolkit, so it works with a driver of any age and in a build without CUDA.
bool is_gpu_present();

}  // namespace reprise::cuda
