#pragma once

#include <string>
#include <string_view>

#include "actors/text/reply/reply_rules.hpp"

namespace reprise {

/// Collects a reply's document and its enforced calls, and checks each against its whole schema once it is
/// complete, since token masks cannot enforce every keyword. The checks throw an `Error` that names the
/// keyword.
class ReplyValidator {
 public:
  explicit ReplyValidator(const ReplyRules& rules) : rules_(&rules) {}

  void add_text(std::string_view text);
  void check_document() const;

  void start_call(const std::string& name);
  void add_arguments(std::string_view arguments);
  void check_call() const;

 private:
  const ReplyRules* rules_;
  std::string document_;
  /// Null unless the current call's tool is enforced.
  const std::pair<const std::string, OfferedTool>* tool_ = nullptr;
  std::string arguments_;
};

}  // namespace reprise
