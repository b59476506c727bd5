#pragma once

#include <list>
#include <optional>

#include "schema/limits.hpp"
#include "schema/tuning.hpp"
#include "schema/util/fair_queue.hpp"

namespace reprise {

/// How a message queues.
enum class Lane : uint8_t {
  /// New work. It takes its flow's turn, and is refused when the queue is full.
  data,
  /// Part of admitted work, which credits keep bounded. It takes its flow's turn and is never refused.
  stream,
  /// Small and bounded by the protocol. It overtakes the other lanes and is never refused.
  control,
};

struct QueueBounds {
  size_t items = limits::queue_messages;
  size_t items_per_flow = limits::queue_messages_per_flow;
  size_t bytes = limits::queue_bytes;
};

/// The bounded queue in front of an actor or a link: control first, then flows in fair shares of bytes.
template <class Item>
class LaneQueue {
 public:
  explicit LaneQueue(QueueBounds bounds = {}) : bounds_(bounds) {}

  bool empty() const { return control_.empty() && flows_.empty(); }

  bool has_room(Lane lane, const Flow& flow, size_t bytes) const {
    if (lane != Lane::data || flows_.empty()) return true;
    return flows_.size() < bounds_.items && bytes_ + bytes <= bounds_.bytes &&
           (flows_.size() < bounds_.items_per_flow || flows_.size(flow) < bounds_.items_per_flow);
  }

  void push(Lane lane, const Flow& flow, size_t bytes, Item item) {
    if (lane == Lane::control) {
      control_.push_back(std::move(item));
    } else {
      bytes_ += bytes;
      flows_.push(flow, {std::move(item), bytes});
    }
  }

  /// Where the control item that was pushed last stands, until it is popped or erased.
  using ControlPlace = std::list<Item>::iterator;
  ControlPlace last_control() { return std::prev(control_.end()); }
  void erase_control(ControlPlace place) { control_.erase(place); }

  std::optional<Item> pop() {
    // Otherwise a backlog of control messages would starve new work.
    const bool is_flows_turn = !flows_.empty() && ++control_in_a_row_ > tuning::control_messages_in_a_row;
    std::optional<Item> next = is_flows_turn ? std::nullopt : pop_control();
    if (next) return next;
    control_in_a_row_ = 0;
    flows_.take([&](Sized& sized) {
      next = std::move(sized.item);
      bytes_ -= sized.bytes;
      return static_cast<double>(sized.bytes + handling_cost_bytes);
    });
    return next;
  }

  std::optional<Item> pop_control() {
    if (control_.empty()) return std::nullopt;
    std::optional<Item> next = std::move(control_.front());
    control_.pop_front();
    return next;
  }

 private:
  /// Handling even an empty message takes about as long as copying this much.
  static constexpr size_t handling_cost_bytes = 1024;

  struct Sized {
    Item item;
    size_t bytes = 0;
  };

  QueueBounds bounds_;
  std::list<Item> control_;
  size_t control_in_a_row_ = 0;
  FairQueue<Sized> flows_;
  size_t bytes_ = 0;
};

}  // namespace reprise
