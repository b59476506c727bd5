#include <list>
#include <valijson/validator.hpp>

#include "actors/text/grammar/validation/keywords.hpp"
#include "actors/text/grammar/validation/valijson_adapter.hpp"

// Valijson's own schema parser stops at draft 7, and follows `$ref` by unbounded recursion. So its
// constraints are built here, one for each keyword.
namespace reprise::validation {
namespace {

using namespace valijson::constraints;
using valijson::Subschema;

/// Valijson's extension point, by which its constraints reach their subschemas.
class Callback final : public PolyConstraint {
 public:
  explicit Callback(Check check) : check_(std::move(check)) {}

  bool validate(const valijson::adapters::Adapter& target, const std::vector<std::string>& /*context*/,
                valijson::ValidationResults* /*results*/) const override {
    return check_(NodeAdapter::node_of(target));
  }

 private:
  Constraint* cloneInto(void* memory) const override { return new (memory) Callback(*this); }
  size_t sizeOf() const override { return sizeof(Callback); }

  Check check_;
};

/// Owns the subschemas of one constraint, and then becomes its check.
class Subschemas {
 public:
  explicit Subschemas(Evaluator& evaluator) : evaluator_(evaluator) {}

  const Subschema* anything() { return &owned_->emplace_back(); }

  const Subschema* calling(Check check) {
    owned_->emplace_back().addConstraint(Callback(std::move(check)));
    return &owned_->back();
  }

  /// `schema` may be null, for a keyword that is absent.
  const Subschema* of(const JsonNode* schema) {
    if (schema == nullptr) return anything();
    return calling([&evaluator = evaluator_, schema](const JsonNode& instance) {
      return evaluator.passes(evaluator.evaluate(*schema, instance));
    });
  }

  Check check(const Constraint& constraint) {
    owned_->emplace_back().addConstraint(constraint);
    return [owned = owned_](const JsonNode& instance) {
      return valijson::Validator().validate(owned->back(), NodeAdapter(instance), nullptr);
    };
  }

 private:
  Evaluator& evaluator_;
  std::shared_ptr<std::list<Subschema>> owned_ = std::make_shared<std::list<Subschema>>();
};

/// Valijson would cut a name at a NUL, and so look for another.
std::string property_name(std::string_view name, const JsonNode& source) {
  if (name.contains('\0')) throw source.invalid("names a property with a NUL, which is not supported");
  return std::string(name);
}

Check compile_type(const JsonNode& value, Evaluator& evaluator) {
  TypeConstraint constraint;
  for (const JsonNode& name : value.is(Json::Type::array) ? value.items() : std::span(&value, 1)) {
    const std::string text(name.as_string());
    try {
      constraint.addNamedType(TypeConstraint::jsonTypeFromString(text));
    } catch (const std::runtime_error&) {
      throw name.invalid("names no type: " + in_quotes(text));
    }
  }
  return Subschemas(evaluator).check(constraint);
}

Check compile_const(const JsonNode& value, Evaluator& evaluator) {
  ConstConstraint constraint;
  constraint.setValue(NodeAdapter(value));
  return Subschemas(evaluator).check(constraint);
}

Check compile_enum(const JsonNode& value, Evaluator& evaluator) {
  EnumConstraint constraint;
  for (const JsonNode& item : value.items()) constraint.addValue(FrozenNode(item));
  return Subschemas(evaluator).check(constraint);
}

template <class Bound, void (Bound::*Set)(uint64_t)>
Check compile_count(const JsonNode& value, Evaluator& evaluator) {
  Bound constraint;
  (constraint.*Set)(value.as_count());
  return Subschemas(evaluator).check(constraint);
}

Check compile_required(const JsonNode& value, Evaluator& evaluator) {
  RequiredConstraint constraint;
  // Draft 3's flag, which hand-written schemas still have, requires nothing in later drafts.
  for (const JsonNode& name : value.is(Json::Type::boolean) ? std::span<const JsonNode>() : value.items())
    constraint.addRequiredProperty(property_name(name.as_string(), name));
  return Subschemas(evaluator).check(constraint);
}

Check compile_properties(const JsonNode& value, Evaluator& evaluator) {
  Subschemas subschemas(evaluator);
  PropertiesConstraint constraint;
  for (const JsonNode& property : value.members())
    constraint.addPropertySubschema(property_name(property.key, property), subschemas.of(&property));
  constraint.setAdditionalPropertiesSubschema(subschemas.anything());
  return subschemas.check(constraint);
}

Check compile_additional_properties(const JsonNode& value, Evaluator& evaluator) {
  Subschemas subschemas(evaluator);
  PropertiesConstraint constraint;
  const JsonNode* listed = value.parent->keyword("properties");
  constraint.setAdditionalPropertiesSubschema(
      subschemas.calling([&value, &evaluator, listed](const JsonNode& member) {
        return (listed != nullptr && listed->member(member.key) != nullptr) ||
               evaluator.has_pattern_for(*value.parent, member) ||
               evaluator.passes(evaluator.evaluate(value, member));
      }));
  return subschemas.check(constraint);
}

/// Also `dependentRequired` and `dependentSchemas`, into which draft 2019-09 split it.
Check compile_dependencies(const JsonNode& value, Evaluator& evaluator) {
  Subschemas subschemas(evaluator);
  DependenciesConstraint constraint;
  for (const JsonNode& dependency : value.members()) {
    const std::string name = property_name(dependency.key, dependency);
    if (value.member(name) != &dependency) throw dependency.invalid("is repeated");
    if (dependency.is(Json::Type::array)) {
      std::vector<std::string> needed;
      for (const JsonNode& item : dependency.items()) needed.push_back(property_name(item.as_string(), item));
      constraint.addPropertyDependencies(name, needed);
    } else {
      constraint.addSchemaDependency(name, subschemas.of(&dependency));
    }
  }
  return subschemas.check(constraint);
}

Check compile_prefix_items(const JsonNode& value, Evaluator& evaluator) {
  Subschemas subschemas(evaluator);
  LinearItemsConstraint constraint;
  for (const JsonNode& item : value.items()) constraint.addItemSubschema(subschemas.of(&item));
  constraint.setAdditionalItemsSubschema(subschemas.anything());
  return subschemas.check(constraint);
}

Check items_after(size_t skipped, const JsonNode& schema, Evaluator& evaluator) {
  Subschemas subschemas(evaluator);
  LinearItemsConstraint constraint;
  const Subschema* anything = subschemas.anything();
  for (size_t index = 0; index < skipped; ++index) constraint.addItemSubschema(anything);
  constraint.setAdditionalItemsSubschema(subschemas.of(&schema));
  return subschemas.check(constraint);
}

Check compile_items(const JsonNode& value, Evaluator& evaluator) {
  if (value.is(Json::Type::array)) return compile_prefix_items(value, evaluator);
  const JsonNode* prefix = value.parent->keyword("prefixItems");
  return items_after(prefix == nullptr ? 0 : prefix->items().size(), value, evaluator);
}

Check compile_additional_items(const JsonNode& value, Evaluator& evaluator) {
  const JsonNode* items = value.parent->keyword("items");
  if (items == nullptr || !items->is(Json::Type::array)) return [](const JsonNode&) { return true; };
  return items_after(items->items().size(), value, evaluator);
}

template <class Combination>
Check compile_combination(const JsonNode& value, Evaluator& evaluator) {
  Subschemas subschemas(evaluator);
  Combination constraint;
  for (const JsonNode& branch : value.items()) constraint.addSubschema(subschemas.of(&branch));
  return subschemas.check(constraint);
}

Check compile_not(const JsonNode& value, Evaluator& evaluator) {
  Subschemas subschemas(evaluator);
  NotConstraint constraint;
  constraint.setSubschema(subschemas.of(&value));
  return subschemas.check(constraint);
}

Check compile_if(const JsonNode& value, Evaluator& evaluator) {
  Subschemas subschemas(evaluator);
  ConditionalConstraint constraint;
  constraint.setIfSubschema(subschemas.of(&value));
  constraint.setThenSubschema(subschemas.of(value.parent->keyword("then")));
  constraint.setElseSubschema(subschemas.of(value.parent->keyword("else")));
  return subschemas.check(constraint);
}

}  // namespace

std::span<const KeywordKind> library_keywords() {
  static constexpr auto kinds = std::to_array<KeywordKind>({
      {"type", compile_type},
      {"const", compile_const, true},
      {"enum", compile_enum, true},
      {"required", compile_required, true},
      {"minLength", compile_count<MinLengthConstraint, &MinLengthConstraint::setMinLength>},
      {"maxLength", compile_count<MaxLengthConstraint, &MaxLengthConstraint::setMaxLength>},
      {"minItems", compile_count<MinItemsConstraint, &MinItemsConstraint::setMinItems>},
      {"maxItems", compile_count<MaxItemsConstraint, &MaxItemsConstraint::setMaxItems>},
      {"minProperties", compile_count<MinPropertiesConstraint, &MinPropertiesConstraint::setMinProperties>},
      {"maxProperties", compile_count<MaxPropertiesConstraint, &MaxPropertiesConstraint::setMaxProperties>},
      {"properties", compile_properties},
      {"additionalProperties", compile_additional_properties},
      {"dependencies", compile_dependencies, true},
      {"dependentRequired", compile_dependencies, true},
      {"dependentSchemas", compile_dependencies, true},
      {"prefixItems", compile_prefix_items},
      {"items", compile_items},
      {"additionalItems", compile_additional_items},
      {"allOf", compile_combination<AllOfConstraint>},
      {"anyOf", compile_combination<AnyOfConstraint>},
      {"oneOf", compile_combination<OneOfConstraint>},
      {"not", compile_not},
      {"if", compile_if},
  });
  return kinds;
}

}  // namespace reprise::validation
