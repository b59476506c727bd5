#pragma once

#include <algorithm>
#include <valijson/internal/basic_adapter.hpp>
#include <valijson/internal/frozen_value.hpp>

#include "actors/text/grammar/validation/json_tree.hpp"

/// Shows `JsonNode`s to Valijson, which dictates the names of the methods.
namespace reprise::validation {

class NodeAdapter;
struct NodeMember;

/// An array's items as `NodeAdapter`s, or an object's members as `NodeMember`s.
template <class Element>
class NodeChildren {
 public:
  class Iterator {
   public:
    explicit Iterator(const JsonNode* node) : node_(node) {}

    Element operator*() const { return Element(*node_); }
    auto operator->() const { return valijson::adapters::DerefProxy<Element>(**this); }
    bool operator==(const Iterator&) const = default;
    void advance(ptrdiff_t count) { node_ += count; }
    Iterator& operator++() { return *this = Iterator(node_ + 1); }
    Iterator& operator--() { return *this = Iterator(node_ - 1); }
    Iterator operator++(int) { return Iterator(node_++); }

   private:
    const JsonNode* node_;
  };
  using const_iterator = Iterator;

  NodeChildren() = default;
  explicit NodeChildren(const JsonNode& parent) : parent_(&parent), children_(parent.children) {}

  size_t size() const { return children_.size(); }
  Iterator begin() const { return Iterator(children_.data()); }
  Iterator end() const { return Iterator(children_.data() + children_.size()); }
  Iterator find(const std::string& key) const {
    const JsonNode* member = parent_ == nullptr ? nullptr : parent_->member(key);
    return member == nullptr ? end() : Iterator(member);
  }

 private:
  const JsonNode* parent_ = nullptr;
  std::span<const JsonNode> children_;
};

using NodeArray = NodeChildren<NodeAdapter>;
using NodeObject = NodeChildren<NodeMember>;

/// A value of `enum` or `const`.
class FrozenNode final : public valijson::adapters::FrozenValue {
 public:
  explicit FrozenNode(const JsonNode& node) : node_(node) {}

  FrozenValue* clone() const override { return new FrozenNode(node_); }
  bool equalTo(const valijson::adapters::Adapter& other, bool strict) const override;

 private:
  const JsonNode& node_;
};

class NodeValue {
 public:
  explicit NodeValue(const JsonNode& node) : node_(node) {}

  static bool hasStrictTypes() { return true; }
  bool isArray() const { return node_.is(Json::Type::array); }
  bool isBool() const { return node_.is(Json::Type::boolean); }
  bool isDouble() const { return node_.is(Json::Type::real); }
  bool isInteger() const { return node_.is(Json::Type::integer); }
  bool isNull() const { return node_.is(Json::Type::null); }
  bool isNumber() const { return node_.is_number(); }
  bool isObject() const { return node_.is(Json::Type::object); }
  bool isString() const { return node_.is(Json::Type::string); }

  valijson::adapters::FrozenValue* freeze() const { return new FrozenNode(node_); }
  opt::optional<NodeArray> getArrayOptional() const { return children_if<NodeArray>(isArray()); }
  opt::optional<NodeObject> getObjectOptional() const { return children_if<NodeObject>(isObject()); }
  bool getArraySize(size_t& size) const { return give(size, node_.children.size(), isArray()); }
  bool getObjectSize(size_t& size) const { return give(size, node_.children.size(), isObject()); }
  bool getBool(bool& value) const { return give(value, node_.is_true, isBool()); }
  /// Valijson is given no keyword that reads a number, since it would round it.
  static bool getDouble(double& /*value*/) { return false; }
  static bool getInteger(int64_t& /*value*/) { return false; }
  /// Valijson reads a string only for its length, and would stop counting at a NUL.
  bool getString(std::string& text) const {
    text = node_.text;
    std::ranges::replace(text, '\0', ' ');
    return isString();
  }

 private:
  template <class Value>
  static bool give(Value& result, Value value, bool is_there) {
    result = value;
    return is_there;
  }

  template <class Children>
  opt::optional<Children> children_if(bool is_there) const {
    return is_there ? opt::optional<Children>(Children(node_)) : opt::optional<Children>();
  }

  const JsonNode& node_;
};

class NodeAdapter final
    : public valijson::adapters::BasicAdapter<NodeAdapter, NodeArray, NodeMember, NodeObject, NodeValue> {
 public:
  explicit NodeAdapter(const JsonNode& node) : BasicAdapter(NodeValue(node)), node_(node) {}

  static const JsonNode& node_of(const Adapter& adapter) {
    return dynamic_cast<const NodeAdapter&>(adapter).node_;
  }

 private:
  const JsonNode& node_;
};

struct NodeMember {
  explicit NodeMember(const JsonNode& node) : first(node.key), second(node) {}

  std::string first;
  NodeAdapter second;
};

inline bool FrozenNode::equalTo(const valijson::adapters::Adapter& other, bool /*strict*/) const {
  return std::is_eq(compare(node_, NodeAdapter::node_of(other)));
}

}  // namespace reprise::validation
