#pragma once

#include <algorithm>
#include <cstdint>

#include "schema/sampling.hpp"
#include "schema/util/json.hpp"

namespace reprise {

/// Sets `field` to the number under `key`, if `object` has one.
inline void read_number(const Json& object, const char* key, float& field) {
  if (const auto value = object.find(key)) field = static_cast<float>(value->as_number());
}

/// Reads the fields that a request and a model's generation_config.json spell alike.
inline void read_common_sampling(const Json& object, Sampling& sampling) {
  read_number(object, "temperature", sampling.temperature);
  read_number(object, "top_p", sampling.top_p);
  read_number(object, "min_p", sampling.min_p);
  read_number(object, "repetition_penalty", sampling.repetition_penalty);
  if (const auto top_k = object.find("top_k")) {
    sampling.top_k = static_cast<uint32_t>(std::max<int64_t>(top_k->as_int(-1, INT32_MAX), 0));
  }
}

}  // namespace reprise
