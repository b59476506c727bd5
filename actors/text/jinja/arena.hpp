#pragma once

#include <deque>
#include <vector>

#include "actors/text/jinja/value.hpp"
#include "schema/limits.hpp"
#include "schema/time.hpp"
#include "schema/util/json.hpp"

namespace reprise::jinja {

/// The allocator and budget of one render: it owns every value, and limits steps, memory and depth. Nothing
/// is freed before the end, so values are plain views, and cycles and deep nesting are safe.
class Arena {
 public:
  explicit Arena(WallTime now, size_t steps = limits::template_steps) : now_(now), steps_(steps) {}
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;

  WallTime now() const { return now_; }

  void spend(size_t steps) {
    if (steps > steps_left_) out_of_steps();
    steps_left_ -= steps;
  }
  void spend_on_bytes(size_t bytes) { spend(1 + bytes / 16); }
  /// Accounts for memory before it is taken.
  void allocate(size_t bytes) {
    if (bytes > bytes_left_) out_of_memory();
    bytes_left_ -= bytes;
  }

  /// An RAII guard that counts one level of recursion and charges one step.
  class DepthGuard {
   public:
    explicit DepthGuard(Arena& arena) : arena_(arena) {
      arena.spend(1);
      if (arena.depth_ == limits::template_render_depth) too_deep();
      ++arena.depth_;
    }
    DepthGuard(const DepthGuard&) = delete;
    DepthGuard& operator=(const DepthGuard&) = delete;
    ~DepthGuard() { --arena_.depth_; }

   private:
    Arena& arena_;
  };

  PromptText& keep(PromptText text) { return add(texts_, std::move(text)); }
  Dict& new_dict() { return add(dicts_, Dict{}); }
  Loop& new_loop(std::span<const Value> items) { return add(loops_, Loop{items}); }
  List new_list(std::span<const Value> items, List::Kind kind = List::Kind::list);
  /// Lengthens `list` in constant amortised time. Other views of its items do not change.
  void append(List& list, const Value& item);

  /// What Python's `json.loads` gives for the document, with every part marked as the request's.
  Value from_request(const JsonDocument& document);

 private:
  [[noreturn]] void out_of_steps() const;
  [[noreturn]] static void out_of_memory();
  [[noreturn]] static void too_deep();

  template <class Object>
  Object& add(std::deque<Object>& objects, Object object) {
    allocate(sizeof(Object));
    return objects.emplace_back(std::move(object));
  }

  Value from_request(const Json& json);

  WallTime now_;
  size_t steps_;
  size_t steps_left_ = steps_;
  size_t bytes_left_ = limits::template_memory_bytes;
  size_t depth_ = 0;

  std::deque<PromptText> texts_;
  std::deque<std::vector<Value>> lists_;
  std::deque<Dict> dicts_;
  std::deque<Loop> loops_;
  std::vector<JsonDocument> documents_;
};

}  // namespace reprise::jinja
