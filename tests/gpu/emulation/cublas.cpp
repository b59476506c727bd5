// cuBLAS as its manual defines it: matrices lie by columns.

#include <cublas_v2.h>

#include <algorithm>
#include <cstring>
#include <span>
#include <vector>

#include "gpu/cuda/bf16.hpp"
#include "tests/gpu/emulation/emulation.hpp"

// NOLINTBEGIN(readability-identifier-naming): the names are cuBLAS's

struct cublasContext {
  cudaStream_t stream = nullptr;
  bool has_workspace = false;
};

namespace {

using reprise::cuda::Bf16;

/// A matrix of `rows` x `columns` whose columns start `leading` apart.
struct StoredMatrix {
  const void* data;
  cudaDataType type;
  int rows;
  int columns;
  int leading;

  size_t element_bytes() const { return type == CUDA_R_32F ? sizeof(float) : sizeof(Bf16); }
  std::byte* column(int index) const {
    return static_cast<std::byte*>(const_cast<void*>(data)) + element_bytes() * leading * index;
  }

  /// cuBLAS itself would take an unaligned matrix, but not to the tensor cores.
  bool is_valid() const {
    return rows > 0 && columns > 0 && leading >= rows && reinterpret_cast<uintptr_t>(data) % 16 == 0 &&
           element_bytes() * leading % 16 == 0;
  }

  /// Column after column, or else row after row.
  std::vector<float> read(bool by_columns) const {
    std::vector<float> values(static_cast<size_t>(rows) * columns);
    std::vector<float> wide(rows);
    std::vector<Bf16> narrow(rows);
    for (int j = 0; j < columns; ++j) {
      std::memcpy(type == CUDA_R_32F ? static_cast<void*>(wide.data()) : narrow.data(), column(j),
                  element_bytes() * rows);
      if (type == CUDA_R_16BF) std::ranges::transform(narrow, wide.begin(), reprise::cuda::to_float);
      for (int i = 0; i < rows; ++i) values[by_columns ? j * rows + i : i * columns + j] = wide[i];
    }
    return values;
  }

  void write_column(int index, const std::vector<float>& wide) const {
    std::vector<Bf16> narrow(rows);
    std::ranges::transform(wide, narrow.begin(), reprise::cuda::to_bf16);
    std::memcpy(column(index), type == CUDA_R_32F ? static_cast<const void*>(wide.data()) : narrow.data(),
                element_bytes() * rows);
  }
};

}  // namespace

const char* cublasGetStatusString(cublasStatus_t /*status*/) {
  return "an unsupported value or parameter was passed to the function";
}

cublasStatus_t cublasCreate_v2(cublasHandle_t* handle) {
  *handle = new cublasContext;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) {
  reprise::emulation::wait_for_all_work();
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream) {
  *handle = {stream, false};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace_v2(cublasHandle_t handle, void* workspace, size_t /*bytes*/) {
  handle->has_workspace = true;
  return reinterpret_cast<uintptr_t>(workspace) % 256 == 0 ? CUBLAS_STATUS_SUCCESS
                                                           : CUBLAS_STATUS_INVALID_VALUE;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t /*handle*/, cublasMath_t /*mode*/) {
  return CUBLAS_STATUS_SUCCESS;
}

/// C = alpha op(A) op(B) + beta C, where op(A) is m x k and op(B) is k x n. With a beta of 0, C is not read.
cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int m,
                            int n, int k, const void* alpha, const void* a, cudaDataType a_type, int lda,
                            const void* b, cudaDataType b_type, int ldb, const void* beta, void* c,
                            cudaDataType c_type, int ldc, cublasComputeType_t /*compute*/,
                            cublasGemmAlgo_t /*algorithm*/) {
  const bool plain_a = transa == CUBLAS_OP_N;
  const bool plain_b = transb == CUBLAS_OP_N;
  const StoredMatrix stored_a{a, a_type, plain_a ? m : k, plain_a ? k : m, lda};
  const StoredMatrix stored_b{b, b_type, plain_b ? k : n, plain_b ? n : k, ldb};
  const StoredMatrix stored_c{c, c_type, m, n, ldc};
  if (!handle->has_workspace || a_type != b_type || !stored_a.is_valid() || !stored_b.is_valid() ||
      !stored_c.is_valid()) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }

  const bool overwrites = reprise::emulation::machine().fault == reprise::emulation::Fault::ignored_beta;
  const float scale = *static_cast<const float*>(alpha);
  const float kept = overwrites ? 0 : *static_cast<const float*>(beta);
  const cudaError_t status = reprise::emulation::queue_work(handle->stream, [=] {
    const std::vector<float> left = stored_a.read(plain_a);
    const std::vector<float> right = stored_b.read(plain_b);
    const std::vector<float> before = stored_c.read(true);
    for (int j = 0; j < n; ++j) {
      std::vector<float> sums(m);
      for (int term = 0; term < k; ++term) {
        const float* column = &left[static_cast<size_t>(term) * m];
        const float factor = right[j * k + term];
        std::ranges::transform(sums, std::span(column, m), sums.begin(),
                               [&](float sum, float value) { return sum + value * factor; });
      }
      for (int i = 0; i < m; ++i) sums[i] = scale * sums[i] + (kept == 0 ? 0 : kept * before[j * m + i]);
      stored_c.write_column(j, sums);
    }
  });
  return status == cudaSuccess ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}

// NOLINTEND(readability-identifier-naming)
