#pragma once

#include <vector>

#include "apps/gateway/api/content.hpp"
#include "schema/upstream.hpp"
#include "schema/util/json_writer.hpp"

namespace reprise {

/// Rewrites the messages of a passthrough chat, only where its engines would refuse or reorder them: a role,
/// a content part, or the arguments of a truncated tool call.
class MessageNormalizer {
 public:
  /// All three must outlive it.
  MessageNormalizer(const Json& messages, const EngineFeatures& features, LeftOut& left_out)
      : messages_(messages.items()), features_(features), reader_(Media::text_only, left_out) {}

  bool has_work() const;
  /// Writes the array of all the messages.
  void write(JsonWriter& json);

 private:
  std::optional<std::string_view> normalized_role(size_t index) const;
  bool is_refused(const Json& part) const;
  bool has_refused_part(const Json& message) const;
  void write_message(JsonWriter& json, size_t index);
  void write_part(JsonWriter& json, const Json& part);

  std::vector<Json> messages_;
  const EngineFeatures& features_;
  ContentReader reader_;
};

}  // namespace reprise
