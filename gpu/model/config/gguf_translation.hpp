#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "gpu/model/gguf/gguf_parts.hpp"
#include "schema/util/json_writer.hpp"

namespace reprise {

/// A config.json in the making, from a GGUF file's metadata. GGUF keys are given here without the
/// architecture's name, with which they all start.
class GgufTranslation {
 public:
  GgufTranslation(const GgufParts& parts, std::string_view architecture)
      : parts_(parts), prefix_(std::string(architecture) + ".") {}

  const GgufParts& parts() const { return parts_; }
  bool has_tensor(std::string_view name) const { return parts_.part_with(name) != nullptr; }
  JsonWriter& json() { return json_; }

  /// Both mark the key as understood.
  std::optional<GgufValue> find(std::string_view key);
  GgufValue at(std::string_view key);
  /// A value that is given once, or for each layer.
  std::vector<GgufValue> for_each_layer(std::string_view key, uint32_t layers);

  /// Starts a field of the config.json that stands for `origin` in errors.
  JsonWriter& field(std::string_view name, const GgufValue& origin);
  /// Copies an integer that must be there, and gives it.
  uint32_t copy_count(std::string_view name, std::string_view key);
  /// The same, for one that may be left out.
  uint32_t copy_count(std::string_view name, std::string_view key, uint32_t fallback);
  /// Copies a number, if it is there.
  void copy_number(std::string_view name, std::string_view key);
  /// Refuses a number that is there and is not `supported`.
  void require(std::string_view key, double supported);

  /// A key that nobody has read may change what the model computes, unless it is 0, which turns a feature
  /// off.
  void refuse_unread_keys() const;
  /// An error about the config.json, as one about the GGUF file and its keys.
  Error in_gguf_terms(const Error& error) const;

 private:
  const GgufParts& parts_;
  std::string prefix_;
  JsonWriter json_;
  std::set<std::string_view> read_keys_;
  std::map<std::string, std::string_view, std::less<>> origins_;
};

}  // namespace reprise
