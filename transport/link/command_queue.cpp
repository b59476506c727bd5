#include "transport/link/command_queue.hpp"

#include <ranges>

#include <fmt/format.h>

#include "schema/error.hpp"
#include "schema/limits.hpp"
#include "transport/host_port.hpp"
#include "transport/link/handshake.hpp"
#include "transport/link/inbox.hpp"

namespace reprise::link {
namespace {

void check_size(std::string_view what, size_t bytes, size_t limit) {
  if (bytes <= limit) return;
  throw Error::invalid(fmt::format("{} of {} bytes is over the limit of {} MiB", what, bytes, limit >> 20));
}

}  // namespace

CommandQueue::CommandQueue(TransportOptions options, std::function<void()> wake)
    : options_(std::move(options)),
      wake_(std::move(wake)),
      send_pool_(std::make_shared<BulkPool>(limits::bulk_pool_bytes)),
      receive_pool_(std::make_shared<BulkPool>(limits::bulk_pool_bytes, wake_)) {
  check_identity(options_.identity);
}

void CommandQueue::dial(const std::string& address) {
  HostPort::parse(address);
  {
    const std::scoped_lock lock(mutex_);
    if (!addresses_.insert(address).second) return;
    addresses_changed_ = true;
  }
  wake_();
}

void CommandQueue::stop_dialing(const std::string& address) {
  const std::scoped_lock lock(mutex_);
  if (addresses_.erase(address) > 0) addresses_changed_ = true;
}

Transport::SendResult CommandQueue::send(NodeId peer, Frame frame) {
  check_size("a message", frame.body.size(), limits::frame_body_bytes);
  check_size("bulk memory", frame.bulk.size(), limits::bulk_bytes);
  ensure(frame.body.size() % word_bytes == 0, "a frame's body is whole words");
  if (!frame.body_owner && !frame.body.empty()) set_owned_body(frame, {frame.body.begin(), frame.body.end()});
  {
    // Held throughout, so that a frame is either refused or is seen by the drain that follows `close`.
    const std::scoped_lock lock(mutex_);
    const auto found = links_.find(peer);
    if (found == links_.end()) return Transport::SendResult::no_link;
    if (frame.bulk.is_on_device() && !found->second.info.carries_device_memory)
      return Transport::SendResult::no_link;
    if (!found->second.outbox->push(std::move(frame))) return Transport::SendResult::full;
  }
  wake_();
  return Transport::SendResult::accepted;
}

std::vector<LinkInfo> CommandQueue::links() const {
  const std::scoped_lock lock(mutex_);
  return links_ | std::views::values | std::views::transform(&Entry::info) | std::ranges::to<std::vector>();
}

Bulk CommandQueue::allocate(size_t bytes) {
  check_size("bulk memory", bytes, limits::bulk_bytes);
  if (Bulk bulk = send_pool_->try_allocate(bytes)) return bulk;
  throw Error::overloaded(fmt::format("the {} MiB pool of bulk memory has no room for {} bytes; try again",
                                      limits::bulk_pool_bytes >> 20, bytes));
}

bool CommandQueue::carries_device_memory(NodeId peer) const {
  const std::scoped_lock lock(mutex_);
  const auto found = links_.find(peer);
  return found != links_.end() && found->second.info.carries_device_memory;
}

void CommandQueue::close() {
  const std::scoped_lock lock(mutex_);
  is_closed_ = true;
  links_.clear();
}

void CommandQueue::add_link(const LinkInfo& info, std::shared_ptr<Outbox> outbox) {
  const std::scoped_lock lock(mutex_);
  if (!is_closed_) links_[info.peer.id] = {info, std::move(outbox)};
}

void CommandQueue::remove_link(NodeId peer) {
  const std::scoped_lock lock(mutex_);
  links_.erase(peer);
}

std::optional<std::set<std::string>> CommandQueue::changed_addresses() {
  if (!addresses_changed_) return std::nullopt;
  const std::scoped_lock lock(mutex_);
  addresses_changed_ = false;
  return addresses_;
}

}  // namespace reprise::link
