#include "actors/cluster/drain_request.hpp"

#include <fmt/format.h>

#include "actors/cluster/config/settings.hpp"
#include "schema/cluster.capnp.h"
#include "schema/limits.hpp"

namespace reprise {
namespace {

class DrainRequest : public Actor {
 public:
  DrainRequest(std::string target, std::move_only_function<void(const Result<void>&)> done)
      : target_(std::move(target)), done_(std::move(done)) {}

 private:
  void start() override {
    // These end only with their node. A node's agent stands for the whole of it.
    constexpr std::array undrainable{role::session_host, role::supervisor, role::probe, role::connector};
    std::vector<std::string> names;
    for (const Member& member : members({})) {
      if (std::ranges::contains(undrainable, member.role)) continue;
      if (member.name == target_) return dismiss(member);
      names.push_back(member.name);
    }
    const std::string description =
        fmt::format("the cluster has no node or actor {}; {}", in_quotes(target_), suggest(target_, names));
    end(std::unexpected(Error(ErrorKind::not_found, description)));
  }

  /// A node may have several discovery actors, and it is enough that one accepts.
  void dismiss(const Member& target) {
    const Message request_message = Message::of<wire::Dismiss>([&](auto out) {
      if (target.role != role::node) out.setName(wire::text(target.name));
    });
    for (const Member& parent : members(target.role == role::upstream ? role::discovery : role::supervisor)) {
      if (parent.address.node != target.address.node) continue;
      ++unanswered_;
      request<wire::Done>(parent.address, request_message, limits::wait_for_node,
                          [this](const Result<wire::Done::Reader>& done) {
                            if (done || --unanswered_ == 0) end(done.transform([](auto) {}));
                          });
    }
    if (unanswered_ == 0) end(std::unexpected(Error::unavailable(in_quotes(target_) + " is still starting")));
  }

  void end(const Result<void>& outcome) {
    if (done_) std::exchange(done_, nullptr)(outcome);
    quit();
  }

  std::string target_;
  std::move_only_function<void(const Result<void>&)> done_;
  size_t unanswered_ = 0;
};

}  // namespace

std::unique_ptr<Actor> make_drain_request(std::string name,
                                          std::move_only_function<void(const Result<void>&)> done) {
  return std::make_unique<DrainRequest>(std::move(name), std::move(done));
}

}  // namespace reprise
