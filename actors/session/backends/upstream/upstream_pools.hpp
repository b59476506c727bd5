#pragma once

#include <map>
#include <string>

#include "actors/text/text_model.hpp"
#include "schema/upstream.hpp"

namespace reprise {

/// Merges the traits of all upstream workers of one model name into one `TextModel`.
class UpstreamPools {
 public:
  void note(const Address& worker, const std::string& model, UpstreamModelInfo traits);
  void forget(const Address& worker, const std::string& model);

  /// The tokenizer that a pool asks for, or empty.
  std::string tokenizer_of(const std::string& model) const;
  /// `text` has that tokenizer and its template, or is null. Gives nothing for a pool that has no workers.
  std::optional<TextModel> model_of(const std::string& model, const TextModel* text) const;

 private:
  std::map<std::string, std::map<Address, UpstreamModelInfo>> pools_;
};

}  // namespace reprise
