#pragma once

#include <filesystem>
#include <vector>

namespace reprise::cuda {

/// The folders in which pip may have put NVIDIA's cuBLAS, as it does for PyTorch: those of each Python
/// installation that has a `bin` folder in `path`, and then the user's own under `home`. Either may be null.
std::vector<std::filesystem::path> pip_cublas_folders(const char* path, const char* home);

}  // namespace reprise::cuda
