#include "actors/text/grammar/validation/json_tree.hpp"

#include <algorithm>
#include <numeric>

#include "actors/text/tokenizer/utf8.hpp"

namespace reprise::validation {
namespace {

std::string pointer_to(const JsonNode& node) {
  using tokenizing::replace_all;
  if (node.parent == nullptr) return "";
  const std::string step = node.parent->is(Json::Type::array)
                               ? std::to_string(node.index())
                               : replace_all(replace_all(node.key, "~", "~0"), "/", "~1");
  return pointer_to(*node.parent) + "/" + step;
}

}  // namespace

const JsonNode* JsonNode::member(std::string_view name) const {
  if (!is(Json::Type::object)) return nullptr;
  const auto found = std::ranges::lower_bound(children, name, {}, &JsonNode::key);
  return found != children.end() && found->key == name ? &*found : nullptr;
}

const JsonNode* JsonNode::keyword(std::string_view name) const {
  const JsonNode* value = member(name);
  return value != nullptr && !value->is(Json::Type::null) ? value : nullptr;
}

std::string JsonNode::place() const {
  return parent == nullptr ? "the top level" : in_quotes(pointer_to(*this));
}

bool JsonNode::as_bool() const {
  if (!is(Json::Type::boolean)) throw invalid("must be true or false");
  return is_true;
}

uint64_t JsonNode::as_count() const {
  if (!is(Json::Type::integer) || number.sign() < 0) throw invalid("must be an integer that is not negative");
  return number.saturated();
}

const Decimal& JsonNode::as_number() const {
  if (!is_number()) throw invalid("must be a number");
  return number;
}

std::string_view JsonNode::as_string() const {
  if (!is(Json::Type::string)) throw invalid("must be a string");
  return text;
}

std::span<const JsonNode> JsonNode::items() const {
  if (!is(Json::Type::array)) throw invalid("must be an array");
  return children;
}

std::span<const JsonNode> JsonNode::members() const {
  if (!is(Json::Type::object)) throw invalid("must be an object");
  return children;
}

Error JsonNode::invalid(std::string_view problem) const {
  return Error::invalid(fmt::format("the schema at {} {}", place(), problem));
}

std::strong_ordering compare(const JsonNode& left, const JsonNode& right) {
  const auto own = [](const JsonNode& node) {
    return std::tie(node.type, node.is_true, node.text, node.number);
  };
  if (const auto order = own(left) <=> own(right); std::is_neq(order)) return order;
  return std::lexicographical_compare_three_way(
      left.children.begin(), left.children.end(), right.children.begin(), right.children.end(),
      [](const JsonNode& one, const JsonNode& other) {
        return one.key == other.key ? compare(one, other) : one.key <=> other.key;
      });
}

JsonTree::JsonTree(JsonDocument document, std::string_view text, StepBudget& budget)
    : document_(std::move(document)), budget_(budget), unread_(text) {
  fill(root_, document_.root());
}

void JsonTree::fill(JsonNode& node, const Json& value) {
  size_t bytes = 0;
  node.type = value.type();
  if (node.is(Json::Type::boolean)) {
    node.is_true = value.as_bool();
  } else if (node.is(Json::Type::string)) {
    node.text = value.as_string();
    bytes = node.text.size();
  } else if (node.is_number()) {
    const std::string_view written = next_number();
    node.number = Decimal(written);
    node.type = node.number.is_integer() ? Json::Type::integer : Json::Type::real;
    bytes = written.size();
  } else if (node.is(Json::Type::array)) {
    fill_array(node, value.items());
  } else if (node.is(Json::Type::object)) {
    fill_object(node, value.members());
  }

  for (JsonNode& child : node.children) {
    child.parent = &node;
    bytes += child.key.size();
    node.deep_steps += child.deep_steps;
  }
  node.shallow_steps += node.children.size() + bytes / StepBudget::bytes_per_step;
  node.deep_steps += bytes / StepBudget::bytes_per_step;
}

void JsonTree::fill_array(JsonNode& array, const std::vector<Json>& items) {
  budget_.spend(items.size() * StepBudget::steps_to_store);
  array.children.resize(items.size());
  for (size_t index = 0; index < items.size(); ++index) fill(array.children[index], items[index]);
}

void JsonTree::fill_object(JsonNode& object, const std::vector<std::pair<std::string_view, Json>>& members) {
  budget_.spend(members.size() * StepBudget::steps_to_store);
  std::vector<size_t> by_key(members.size());
  std::ranges::iota(by_key, 0);
  std::ranges::stable_sort(by_key, {}, [&](size_t index) { return members[index].first; });
  std::vector<size_t> rank(members.size());
  for (size_t index = 0; index < by_key.size(); ++index) rank[by_key[index]] = index;

  // Members are filled in the order of the text, as `next_number` needs, and never move afterwards.
  object.children.resize(members.size());
  for (size_t index = 0; index < members.size(); ++index) {
    JsonNode& member = object.children[rank[index]];
    member.key = members[index].first;
    fill(member, members[index].second);
  }
  const auto repeated = std::ranges::adjacent_find(object.children, {}, &JsonNode::key);
  if (repeated != object.children.end()) repeated_member_ = &*repeated;
}

std::string_view JsonTree::next_number() {
  size_t start = 0;
  for (bool in_string = false;; ++start) {
    const char byte = unread_[start];
    if (!in_string && (byte == '-' || (byte >= '0' && byte <= '9'))) break;
    if (byte == '"') in_string = !in_string;
    if (byte == '\\') ++start;
  }
  const size_t stop = std::min(unread_.find_first_not_of("0123456789.eE+-", start), unread_.size());
  const std::string_view number = unread_.substr(start, stop - start);
  unread_.remove_prefix(stop);
  return number;
}

}  // namespace reprise::validation
