#include "actors/text/reply/reply_validator.hpp"

#include <fmt/format.h>

#include "actors/text/grammar/schema_validator.hpp"

namespace reprise {
namespace {

void check_against(const Json& schema, std::string_view json, std::string_view subject) {
  if (const auto violation = grammar::find_violation(schema.dump(), json))
    throw Error(ErrorKind::schema_violation,
                fmt::format("{} does not satisfy its schema: {}", subject, *violation));
}

}  // namespace

void ReplyValidator::add_text(std::string_view text) {
  if (rules_->response_schema) document_ += text;
}

void ReplyValidator::check_document() const {
  if (rules_->response_schema) check_against(rules_->response_schema->root(), document_, "the model's reply");
}

void ReplyValidator::start_call(const std::string& name) {
  const auto& tool = *rules_->tools.find(name);
  tool_ = tool.second.is_enforced ? &tool : nullptr;
  arguments_.clear();
}

void ReplyValidator::add_arguments(std::string_view arguments) {
  if (tool_ != nullptr) arguments_ += arguments;
}

void ReplyValidator::check_call() const {
  if (tool_ != nullptr)
    check_against(tool_->second.parameters, arguments_, "the model's call of " + in_quotes(tool_->first));
}

}  // namespace reprise
