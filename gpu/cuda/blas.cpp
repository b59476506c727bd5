#include "gpu/cuda/blas.hpp"

#include <cublas_v2.h>
#include <dlfcn.h>
#include <fmt/format.h>

#include <cstdlib>
#include <type_traits>

#include "gpu/cuda/library_search.hpp"
#include "gpu/cuda/tuning.hpp"
#include "schema/error.hpp"

namespace reprise::cuda {
namespace {

/// Spelt out, because C++ also sees an older overload of `cublasGemmEx`.
using GemmEx = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                              const void*, const void*, cudaDataType, int, const void*, cudaDataType, int,
                              const void*, void*, cudaDataType, int, cublasComputeType_t, cublasGemmAlgo_t);
static_assert(std::is_pointer_v<decltype(static_cast<GemmEx*>(&cublasGemmEx))>);

// NOLINTBEGIN(concurrency-mt-unsafe): glibc keeps dlerror's text for each thread, and no variable is set
/// Opens the system's cuBLAS, or else that of the toolkit that built this, or else pip's.
void* open_cublas() {
  const std::string name = fmt::format("libcublas.so.{}", CUBLAS_VER_MAJOR);
  void* library = dlopen(name.c_str(), RTLD_NOW);
  if (library != nullptr) return library;
  const std::string cause = dlerror();
  auto folders = pip_cublas_folders(std::getenv("PATH"), std::getenv("HOME"));
  folders.insert(folders.begin(), REPRISE_CUDA_LIBRARIES);
  for (const std::filesystem::path& folder : folders) {
    library = dlopen((folder / name).c_str(), RTLD_NOW);
    if (library != nullptr) return library;
  }
  throw Error::invalid(fmt::format(
      "cuBLAS cannot be loaded ({}); put its folder in LD_LIBRARY_PATH, or a Python that has it in PATH",
      cause));
}
// NOLINTEND(concurrency-mt-unsafe)

/// The cuBLAS functions that the engine uses, looked up at run time.
struct Cublas {
  template <class Function>
  Function* find(const char* name) const {
    void* function = dlsym(library, name);
    if (function == nullptr) throw Error::invalid(fmt::format("cuBLAS has no {}", name));
    return reinterpret_cast<Function*>(function);
  }

  void check(cublasStatus_t status, const char* action) const {
    if (status == CUBLAS_STATUS_SUCCESS) return;
    throw Error::unavailable(fmt::format("cuBLAS cannot {}: {}", action, describe(status)));
  }

  /// The program itself, if it has been linked with cuBLAS.
  void* library = dlsym(RTLD_DEFAULT, "cublasGemmEx") != nullptr ? RTLD_DEFAULT : open_cublas();

#define REPRISE_FIND(name) find<decltype(name)>(#name)
  decltype(&cublasCreate_v2) create = REPRISE_FIND(cublasCreate_v2);
  decltype(&cublasDestroy_v2) destroy = REPRISE_FIND(cublasDestroy_v2);
  decltype(&cublasSetStream_v2) set_stream = REPRISE_FIND(cublasSetStream_v2);
  decltype(&cublasSetWorkspace_v2) set_workspace = REPRISE_FIND(cublasSetWorkspace_v2);
  decltype(&cublasSetMathMode) set_math_mode = REPRISE_FIND(cublasSetMathMode);
  decltype(&cublasGetStatusString) describe = REPRISE_FIND(cublasGetStatusString);
#undef REPRISE_FIND
  GemmEx* gemm = find<GemmEx>("cublasGemmEx");
};

const Cublas& cublas() {
  static const Cublas functions;
  return functions;
}

}  // namespace

void Blas::load() {
  cublas();
}

Blas::Blas(const Stream& stream) : workspace_(Place::device, tuning::cublas_workspace_bytes) {
  const Cublas& library = cublas();
  cublasHandle_t handle = nullptr;
  library.check(library.create(&handle), "start");
  handle_ = {handle, [](cublasContext* context) { outside_captures([=] { cublas().destroy(context); }); }};
  // In this order: setting the stream resets the workspace.
  library.check(library.set_stream(handle, stream.handle()), "take a stream");
  library.check(library.set_workspace(handle, workspace_.as(), workspace_.bytes()), "take a workspace");
  library.check(library.set_math_mode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION),
                "keep its sums in f32");
}

/// cuBLAS reads matrices by columns, so it sees each of ours transposed, and is asked for
/// `transposed(output) = weights * transposed(input)`.
template <class Element>
void Blas::multiply(Rows<Bf16> input, Rows<Bf16> weights, float beta, Rows<Element> output) const {
  if (output.count == 0) return;
  const float one = 1;
  const auto to_int = [](uint32_t size) { return static_cast<int>(size); };
  cublas().check(cublas().gemm(handle_.get(), CUBLAS_OP_T, CUBLAS_OP_N, to_int(weights.count),
                               to_int(output.count), to_int(weights.columns), &one, weights.data, CUDA_R_16BF,
                               to_int(weights.stride), input.data, CUDA_R_16BF, to_int(input.stride), &beta,
                               output.data, std::is_same_v<Element, float> ? CUDA_R_32F : CUDA_R_16BF,
                               to_int(output.stride), CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT),
                 "multiply");
}

template void Blas::multiply(Rows<Bf16>, Rows<Bf16>, float, Rows<float>) const;
template void Blas::multiply(Rows<Bf16>, Rows<Bf16>, float, Rows<Bf16>) const;

}  // namespace reprise::cuda
