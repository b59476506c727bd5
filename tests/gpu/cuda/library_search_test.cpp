#include "gpu/cuda/library_search.hpp"

#include <gmock/gmock.h>

#include "tests/support/scratch_folder.hpp"

namespace reprise::cuda {
namespace {

TEST(LibrarySearch, FindsWhatPipInstalledForEachPythonOnThePathAndForTheUser) {
  const ScratchFolder root;
  const std::vector<std::filesystem::path> installed{
      root.file("venv/lib/python3.12/site-packages/nvidia/cu13/lib"),
      root.file("usr/local/lib/python3.11/dist-packages/nvidia/cublas/lib"),
      root.file("home/.local/lib/python3.13/site-packages/nvidia/cu13/lib")};
  for (const auto& folder : installed) std::filesystem::create_directories(folder);
  const std::string path = root.file("venv/bin/:") + root.file("absent/bin::") + root.file("usr/local/bin");
  EXPECT_EQ(pip_cublas_folders(path.c_str(), root.file("home").c_str()), installed);

  const std::string relative = std::filesystem::relative(root.file("venv/bin"));
  EXPECT_THAT(pip_cublas_folders(relative.c_str(), nullptr), testing::IsEmpty());
  EXPECT_THAT(pip_cublas_folders(nullptr, nullptr), testing::IsEmpty());
}

}  // namespace
}  // namespace reprise::cuda
