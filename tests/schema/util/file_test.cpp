#include "schema/util/file.hpp"

#include <gmock/gmock.h>
#include <unistd.h>

#include <fstream>

#include "schema/limits.hpp"
#include "tests/error_of.hpp"

namespace reprise {
namespace {

TEST(ReadFile, RefusesAHugeFileAndADeviceByTheirCause) {
  const auto huge = std::filesystem::temp_directory_path() / ("reprise-huge-" + std::to_string(getpid()));
  std::ofstream(huge) << "sparse";
  std::filesystem::resize_file(huge, limits::whole_file_bytes + 1);
  EXPECT_THAT(error_of([&] { read_file(huge); }), testing::EndsWith("it is larger than 256 MiB"));
  std::filesystem::remove(huge);
  EXPECT_THAT(error_of([] { read_file("/dev/zero"); }), testing::HasSubstr("a pipe or a device"));
}

}  // namespace
}  // namespace reprise
