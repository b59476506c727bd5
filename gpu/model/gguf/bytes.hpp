#pragma once

#include <string_view>

namespace reprise {

/// The number at the start of `bytes`, which are enough for it.
template <class Number>
Number number_in(std::string_view bytes) {
  Number number{};
  bytes.copy(reinterpret_cast<char*>(&number), sizeof number);
  return number;
}

}  // namespace reprise
