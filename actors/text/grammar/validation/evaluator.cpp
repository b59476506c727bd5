#include "actors/text/grammar/validation/evaluator.hpp"

#include <algorithm>
#include <ranges>

#include "actors/text/grammar/validation/keywords.hpp"

namespace reprise::validation {
namespace {

/// Each level of the deepest document may pass through this many subschemas. One takes about 1 KiB of stack.
constexpr size_t max_schema_depth = 8 * limits::json_depth;

/// The cause that explains why `keyword` failed, if one does. For a union, that is the violation of the only
/// branch that has the value's type.
std::optional<Violation> main_cause(const JsonNode& keyword, const JsonNode& instance,
                                    std::span<const Violation> causes) {
  if (causes.empty()) return std::nullopt;
  if (keyword.key != "anyOf" && keyword.key != "oneOf") return causes.back();
  auto telling =
      causes | std::views::filter([&](const Violation& cause) {
        return cause.place != &instance || (cause.keyword != nullptr && cause.keyword->key != "type");
      });
  if (causes.size() < keyword.children.size() || std::ranges::distance(telling) != 1) return std::nullopt;
  return telling.front();
}

}  // namespace

std::optional<Violation> Evaluator::evaluate(const JsonNode& schema, const JsonNode& instance) {
  budget_.spend(1);
  if (schema.is(Json::Type::boolean))
    return schema.is_true ? std::nullopt : std::optional(Violation{.place = &instance});
  if (++depth_ > max_schema_depth) {
    throw schema.invalid(fmt::format("is reached through more than {} subschemas, perhaps by a cycle of $ref",
                                     max_schema_depth));
  }
  std::optional<Violation> violation;
  for (const Keyword& keyword : keywords_of(schema)) {
    violation = run(keyword, instance);
    if (violation) break;
  }
  --depth_;
  return violation;
}

std::optional<Violation> Evaluator::evaluate_once(const JsonNode& schema, const JsonNode& instance) {
  budget_.spend(1);
  const std::pair pair(&schema, &instance);
  if (const auto known = outcomes_.find(pair); known != outcomes_.end()) return known->second;
  budget_.spend(StepBudget::steps_to_store);
  return outcomes_[pair] = evaluate(schema, instance);
}

bool Evaluator::passes(const std::optional<Violation>& outcome) {
  if (outcome) causes_.push_back(*outcome);
  return !outcome;
}

bool Evaluator::matches(std::string_view pattern, std::string_view text) {
  const auto [regex, is_new] = patterns_.try_emplace(pattern.data(), pattern);
  if (is_new) budget_.spend(regex->second.compile_steps());
  return regex->second.search(text, budget_);
}

bool Evaluator::has_pattern_for(const JsonNode& schema, const JsonNode& member) {
  const JsonNode* patterns = schema.keyword("patternProperties");
  return patterns != nullptr && std::ranges::any_of(patterns->members(), [&](const JsonNode& pattern) {
           return matches(pattern.key, member.key);
         });
}

const JsonNode& Evaluator::key_of(const JsonNode& member) {
  budget_.spend(StepBudget::steps_to_store);
  const size_t steps = 1 + member.key.size() / StepBudget::bytes_per_step;
  return keys_.emplace_back(
      JsonNode{.type = Json::Type::string, .text = member.key, .shallow_steps = steps, .deep_steps = steps});
}

const std::vector<Evaluator::Keyword>& Evaluator::keywords_of(const JsonNode& schema) {
  const auto [entry, is_new] = keywords_.try_emplace(&schema);
  std::vector<Keyword>& keywords = entry->second;
  if (!is_new) return keywords;
  if (!schema.is(Json::Type::object)) throw schema.invalid("must be an object, true or false");
  for (const auto kinds : {library_keywords(), added_keywords()}) {
    for (const KeywordKind& kind : kinds) {
      const JsonNode* value = kind.name == "const" ? schema.member(kind.name) : schema.keyword(kind.name);
      if (value == nullptr) continue;
      budget_.spend(StepBudget::steps_to_store + value->shallow_steps);
      keywords.push_back(
          {value, kind.compile(*value, *this), kind.reads_deeply ? value->deep_steps : value->shallow_steps});
    }
  }
  return keywords;
}

std::optional<Violation> Evaluator::run(const Keyword& keyword, const JsonNode& instance) {
  budget_.spend(keyword.steps + instance.shallow_steps);
  const size_t earlier_causes = causes_.size();
  std::optional<Violation> violation;
  if (!keyword.check(instance)) {
    violation = main_cause(*keyword.source, instance, std::span(causes_).subspan(earlier_causes))
                    .value_or(Violation{.place = &instance});
    if (violation->keyword == nullptr) violation->keyword = keyword.source;
  }
  causes_.resize(earlier_causes);
  return violation;
}

}  // namespace reprise::validation
