// libFuzzer's way into the targets; tools/fuzz runs it.
//
//     fuzzer                                           lists the targets
//     fuzzer --target=NAME [-OPTION...] FOLDER         adds the seeds to that corpus, and fuzzes
//     fuzzer --target=NAME [-OPTION...] FILE...        replays those inputs

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <fstream>

#include "tests/fuzz/mutation.hpp"
#include "tests/fuzz/target.hpp"

namespace {

using reprise::fuzz::Target;

const Target* chosen = nullptr;

[[noreturn]] void list_targets() {
  for (const Target& target : reprise::fuzz::targets()) fmt::println("{}", target.name);
  std::fflush(stdout);
  std::_Exit(0);
}

const Target& target_in(std::string_view argument) {
  for (const Target& target : reprise::fuzz::targets()) {
    if (argument == fmt::format("--target={}", target.name)) return target;
  }
  fmt::println(stderr, "error: {} names no target", argument);
  std::_Exit(1);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-non-const-parameter): libFuzzer's signatures
extern "C" {

int LLVMFuzzerInitialize(int* argc, char*** argv) {
  const std::span arguments(*argv, *argc);
  if (arguments.size() == 1) list_targets();
  chosen = &target_in(arguments[1]);
  testing::InitGoogleTest();
  if (const std::filesystem::path corpus = arguments.back(); std::filesystem::is_directory(corpus)) {
    for (size_t number = 0; const std::string& seed : chosen->seeds())
      std::ofstream(corpus / fmt::format("seed-{}", number++), std::ios::binary) << seed;
  }
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  chosen->refusal_of({reinterpret_cast<const char*>(data), size});
  if (testing::Test::HasFailure()) std::abort();
  return 0;
}

size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  if (!chosen->is_text || seed % 2 == 0) return LLVMFuzzerMutate(data, size, max_size);
  std::mt19937 random(seed);
  const std::string text = reprise::fuzz::mutate_values({data, data + size}, random);
  return text.copy(reinterpret_cast<char*>(data), max_size);
}
}
// NOLINTEND(readability-identifier-naming, readability-non-const-parameter)
