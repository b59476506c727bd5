#include "gpu/model/gguf/tensor_types.hpp"

#include <algorithm>
#include <array>
#include <string_view>

namespace reprise {
namespace {

struct GgufTensorType {
  uint32_t number;
  std::string_view name;
  std::optional<ElementType> element_type;
};

constexpr auto gguf_tensor_types = std::to_array<GgufTensorType>({
    {0, "F32", ElementType::f32},
    {1, "F16", ElementType::f16},
    {30, "BF16", ElementType::bf16},
    {2, "Q4_0", ElementType::q4_0},
    {3, "Q4_1", ElementType::q4_1},
    {6, "Q5_0", ElementType::q5_0},
    {7, "Q5_1", ElementType::q5_1},
    {8, "Q8_0", ElementType::q8_0},
    {12, "Q4_K", ElementType::q4_k},
    {13, "Q5_K", ElementType::q5_k},
    {14, "Q6_K", ElementType::q6_k},
    {20, "IQ4_NL", ElementType::iq4_nl},
    {23, "IQ4_XS", ElementType::iq4_xs},
    {39, "MXFP4", ElementType::gguf_mxfp4},
    {9, "Q8_1", {}},
    {10, "Q2_K", {}},
    {11, "Q3_K", {}},
    {15, "Q8_K", {}},
    {16, "IQ2_XXS", {}},
    {17, "IQ2_XS", {}},
    {18, "IQ3_XXS", {}},
    {19, "IQ1_S", {}},
    {21, "IQ3_S", {}},
    {22, "IQ2_S", {}},
    {24, "I8", {}},
    {25, "I16", {}},
    {26, "I32", {}},
    {27, "I64", {}},
    {28, "F64", {}},
    {29, "IQ1_M", {}},
    {31, "Q4_0_4_4", {}},
    {32, "Q4_0_4_8", {}},
    {33, "Q4_0_8_8", {}},
    {34, "TQ1_0", {}},
    {35, "TQ2_0", {}},
    {36, "IQ4_NL_4_4", {}},
    {37, "IQ4_NL_4_8", {}},
    {38, "IQ4_NL_8_8", {}},
    {40, "NVFP4", {}},
    {41, "Q1_0", {}},
    {42, "Q2_0", {}},
    {43, "F8_E4M3", {}},
});

}  // namespace

std::optional<ElementType> gguf_element_type(uint32_t number) {
  const auto* type = std::ranges::find(gguf_tensor_types, number, &GgufTensorType::number);
  return type == gguf_tensor_types.end() ? std::nullopt : type->element_type;
}

std::string gguf_type_name(uint32_t number) {
  const auto* type = std::ranges::find(gguf_tensor_types, number, &GgufTensorType::number);
  return type == gguf_tensor_types.end() ? std::to_string(number) : std::string(type->name);
}

std::string supported_gguf_types() {
  std::string names;
  for (const GgufTensorType& type : gguf_tensor_types) {
    if (type.element_type) names.append(names.empty() ? "" : ", ").append(type.name);
  }
  return names;
}

}  // namespace reprise
