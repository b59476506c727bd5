#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "gpu/cpu/matrix_layout.hpp"

namespace reprise::cpu {

/// Rearranges rows of quantized weights into panels, as `QuantizedLayout` describes. No value changes.
class PanelWriter {
 public:
  /// `panels` is zeroed, and has room for all the rows.
  PanelWriter(const Quantization& quantization, size_t inputs, std::byte* panels);

  void add(const QuantizedRow& row);
  /// Writes a last panel that is not full.
  void finish();

 private:
  void write_panel();

  Quantization quantization_;
  QuantizedLayout layout_;
  size_t groups_;
  std::byte* panel_;
  size_t column_ = 0;
  size_t row_stride_;
  /// The panel's, a byte each: the codes row by row, and the sub-scales as a panel has them.
  std::vector<uint8_t> codes_;
  std::vector<uint8_t> sub_scales_;
};

}  // namespace reprise::cpu
