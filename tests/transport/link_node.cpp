// A process with a UCX transport: link_node NAME ADDRESS
//
// It prints a line for each event, and runs the commands on its input until that ends:
//
//     dial ADDRESS
//     stream          keeps frames with bulk memory going back and forth on every link, now and later
//     ping            has every peer answer a control frame

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <iostream>
#include <map>
#include <random>

#include "schema/error.hpp"
#include "schema/log.hpp"
#include "transport/ucx/ucx_transport.hpp"

namespace reprise {
namespace {

void print_event(const std::string& line) {
  fmt::println("{}", line);
  std::fflush(stdout);
}

class LinkNode final : public TransportObserver {
 public:
  explicit LinkNode(Transport& transport) : transport_(transport) {}

  void run_command(const std::string& line) {
    if (line.starts_with("dial ")) return transport_.dial(line.substr(line.find(' ') + 1));
    if (line == "stream") is_streaming_ = true;
    for (const LinkInfo& link : transport_.links()) {
      line == "ping" ? send(link.peer.id, Kind::ping) : start_stream(link.peer.id);
    }
  }

 private:
  enum class Kind : uint64_t { ping, pong, data, data_with_bulk };
  static constexpr uint64_t round_trips_per_report = 20;

  void on_link_up(const LinkInfo& link) override {
    names_[link.peer.id] = link.peer.name;
    print_event(fmt::format("up {} {}", link.peer.name, link.medium));
    if (is_streaming_) start_stream(link.peer.id);
  }

  void on_link_down(NodeId peer, const std::string& reason) override {
    print_event(fmt::format("down {} {}", names_.at(peer), reason));
  }

  void on_refused(const std::string& address, const std::string& reason) override {
    print_event(fmt::format("refused {} {}", address, reason));
  }

  void on_frame(NodeId peer, Frame frame) override {
    const Kind kind{frame.envelope[0]};
    if (kind == Kind::ping) return send(peer, Kind::pong);
    if (kind == Kind::pong) return print_event("pong " + names_.at(peer));

    const uint64_t hop = frame.envelope[1];
    if (kind == Kind::data_with_bulk) {
      const std::span<std::byte> bytes = frame.bulk.bytes();
      ensure(bytes[0] == static_cast<std::byte>(hop) &&
                 std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0,
             "bulk memory arrives as it was sent");
      if (hop / 2 == round_trips_per_report) print_event("streamed " + names_.at(peer));
    }
    send(peer, kind, hop + 1);
  }

  void start_stream(NodeId peer) {
    for (int sent = 0; sent < 8; ++sent) send(peer, Kind::data);
    send(peer, Kind::data_with_bulk);
  }

  void send(NodeId peer, Kind kind, uint64_t hop = 0) {
    static const std::vector<uint64_t> body(3000);
    Frame frame{kind < Kind::data ? Lane::control : Lane::stream, {}, {std::to_underlying(kind), hop}};
    if (kind == Kind::data) frame.body = std::as_bytes(std::span(body));
    if (kind == Kind::data_with_bulk) {
      frame.bulk = transport_.allocate(size_t{4} << 20);
      std::memset(frame.bulk.bytes().data(), static_cast<uint8_t>(hop), frame.bulk.bytes().size());
    }
    transport_.send(peer, std::move(frame));
  }

  Transport& transport_;
  std::map<NodeId, std::string> names_;
  std::atomic<bool> is_streaming_ = false;
};

void run_link_node(const std::vector<std::string>& arguments) {
  std::random_device random;
  const NodeId id{std::uniform_int_distribution<uint64_t>(1)(random)};
  const auto transport = make_ucx_transport({{id, arguments.at(0), arguments.at(1)}, "secret"});
  print_event("listening " + transport->identity().address);
  LinkNode node(*transport);
  transport->start(node);
  for (std::string line; std::getline(std::cin, line);) node.run_command(line);
  transport->stop();
}

}  // namespace
}  // namespace reprise

int main(int argc, char** argv) try {
  reprise::log::start();
  reprise::run_link_node({argv + 1, argv + argc});
} catch (const std::exception& error) {
  reprise::print_event(fmt::format("error {}", error.what()));
  return 1;
}
