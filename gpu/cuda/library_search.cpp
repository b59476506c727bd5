#include "gpu/cuda/library_search.hpp"

#include <ranges>
#include <string_view>

namespace reprise::cuda {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> python_prefixes(const char* path, const char* home) {
  std::vector<fs::path> prefixes;
  for (const auto entry : std::string_view(path != nullptr ? path : "") | std::views::split(':'))
    prefixes.push_back((fs::path(std::string_view(entry)) / "..").lexically_normal());
  if (home != nullptr) prefixes.push_back(fs::path(home) / ".local");
  // No code is loaded from wherever the program happens to be started.
  std::erase_if(prefixes, [](const fs::path& prefix) { return prefix.is_relative(); });
  return prefixes;
}

}  // namespace

std::vector<fs::path> pip_cublas_folders(const char* path, const char* home) {
  std::vector<fs::path> folders;
  std::error_code absent;
  for (const fs::path& prefix : python_prefixes(path, home)) {
    for (const fs::path& python : fs::directory_iterator(prefix / "lib", absent)) {
      if (!python.filename().string().starts_with("python3")) continue;
      for (const char* packages : {"site-packages", "dist-packages"}) {
        // CUDA 12 has a folder for each library, and later versions one for all, such as `cu13`.
        for (const fs::path& package : fs::directory_iterator(python / packages / "nvidia", absent))
          folders.push_back(package / "lib");
      }
    }
  }
  return folders;
}

}  // namespace reprise::cuda
