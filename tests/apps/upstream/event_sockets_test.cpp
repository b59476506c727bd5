#include "apps/upstream/event_sockets.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <zmq.hpp>

#include <fstream>
#include <vector>

#include "tests/apps/net/manual_server.hpp"
#include "tests/error_of.hpp"

namespace reprise {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Kind = EventFrame::Kind;
using Parts = std::vector<std::string>;

std::string big_endian(uint64_t sequence) {
  std::string bytes;
  for (int shift = 56; shift >= 0; shift -= 8) bytes += static_cast<char>(sequence >> shift);
  return bytes;
}

/// One of an engine's sockets.
class EngineSocket {
 public:
  EngineSocket(zmq::context_t& context, zmq::socket_type type) : socket_(context, type) {
    socket_.set(zmq::sockopt::linger, 0);
    socket_.set(zmq::sockopt::sndhwm, 0);
    if (type == zmq::socket_type::xpub) socket_.set(zmq::sockopt::xpub_verbose, true);
    socket_.set(zmq::sockopt::rcvtimeo, static_cast<int>(socket_test_timeout.count()) * 1000);
  }

  std::string bind(const std::string& endpoint = "tcp://127.0.0.1:*") {
    socket_.bind(endpoint);
    return socket_.get(zmq::sockopt::last_endpoint);
  }

  void connect(const std::string& endpoint) { socket_.connect(endpoint); }

  void send(const Parts& parts) {
    for (const std::string& part : parts)
      socket_.send(zmq::buffer(part),
                   &part == &parts.back() ? zmq::send_flags::none : zmq::send_flags::sndmore);
  }

  Parts receive() {
    Parts parts;
    zmq::message_t part;
    do {
      require(socket_.recv(part).has_value(), "a message comes");
      parts.push_back(part.to_string());
    } while (part.more());
    return parts;
  }

 private:
  zmq::socket_t socket_;
};

/// An XPUB socket, which sends as a PUB does and also reports subscriptions.
class Publisher : public EngineSocket {
 public:
  explicit Publisher(zmq::context_t& context) : EngineSocket(context, zmq::socket_type::xpub) {}

  void await_subscriber() {
    while (receive() != Parts{"\x01"}) continue;
  }
};

class EventSocketTest : public testing::Test {
 protected:
  void expect_frame(Kind kind, uint64_t sequence = 0, const std::string& payload = "") const {
    const EventFrame frame = received.next();
    EXPECT_EQ(frame.kind, kind);
    EXPECT_EQ(frame.sequence, sequence);
    EXPECT_EQ(frame.payload, payload);
  }

  void subscribe(const std::string& endpoint, const std::string& replay_endpoint = "") {
    socket = sockets.open(endpoint, replay_endpoint, received.listener());
    publisher.await_subscriber();
    expect_frame(Kind::connected);
  }

  ScratchFolder folder;
  zmq::context_t context;
  Publisher publisher{context};
  EngineSocket replayer{context, zmq::socket_type::router};
  ListenerQueue<EventFrame> received;
  EventSockets sockets;
  std::unique_ptr<EventSocket> socket;
};

TEST_F(EventSocketTest, ReceivesEveryTopicInOrderAndReportsMalformedMessages) {
  subscribe(publisher.bind());
  constexpr uint64_t burst = 3000;
  for (uint64_t sequence = 0; sequence < burst; ++sequence)
    publisher.send({sequence % 2 == 0 ? "" : "kv@pod", big_endian(sequence), "batch"});
  for (uint64_t sequence = 0; sequence < burst; ++sequence) expect_frame(Kind::live, sequence, "batch");

  for (const Parts& parts : {Parts{"alone"}, Parts{"", "short", "batch"}, Parts(20, big_endian(1))}) {
    publisher.send(parts);
    expect_frame(Kind::malformed);
  }
  EXPECT_FALSE(socket->can_replay());
  socket->replay_from(0);
  expect_frame(Kind::replay_ended);
}

TEST_F(EventSocketTest, BindsForAnEngineThatConnectsAndCanDoSoAgain) {
  const std::string endpoint = "ipc://" + folder.file("events");
  publisher.connect(endpoint);
  subscribe("@" + endpoint);
  publisher.send({"", big_endian(5), "batch"});
  expect_frame(Kind::live, 5, "batch");

  // Bound but not listening, it keeps the port from being given to anybody else.
  const ManualServer holder;
  holder.share_port();
  const std::string port_endpoint = fmt::format("tcp://127.0.0.1:{}", holder.port());
  for (int round = 0; round < 3; ++round) {
    socket.reset();
    socket = sockets.open("@" + port_endpoint, "", received.listener());
    zmq::context_t process;
    Publisher engine(process);
    engine.connect(port_endpoint);
    engine.await_subscriber();
    expect_frame(Kind::connected);
    engine.send({"", big_endian(6), "batch"});
    expect_frame(Kind::live, 6, "batch");
    socket.reset();
  }
}

TEST_F(EventSocketTest, ReconnectsToAnEngineThatStartsLateAndRestarts) {
  const std::string endpoint = "ipc://" + folder.file("events");
  socket = sockets.open(endpoint, "", received.listener());
  for (int run = 0; run < 2; ++run) {
    {
      zmq::context_t process;
      Publisher engine(process);
      engine.bind(endpoint);
      engine.await_subscriber();
      engine.send({"", big_endian(0), "first"});
      expect_frame(Kind::connected);
      expect_frame(Kind::live, 0, "first");
    }
    expect_frame(Kind::disconnected);
  }
}

TEST_F(EventSocketTest, DropsAMessageThatIsTooLargeAndConnectsAgain) {
  subscribe(publisher.bind());
  publisher.send({"", big_endian(0), std::string(33 << 20, 'x')});
  expect_frame(Kind::disconnected);
  publisher.await_subscriber();
  expect_frame(Kind::connected);
  publisher.send({"", big_endian(1), "next"});
  expect_frame(Kind::live, 1, "next");
}

TEST_F(EventSocketTest, ReadsBothFramingsOfAReplay) {
  subscribe(publisher.bind(), replayer.bind());
  EXPECT_TRUE(socket->can_replay());
  const std::string end = big_endian(~uint64_t{0});

  socket->replay_from(258);
  Parts request = replayer.receive();
  EXPECT_THAT(request, ElementsAre(testing::_, "", big_endian(258)));
  replayer.send({request[0], "", big_endian(258), "older"});
  replayer.send({request[0], "", end, ""});
  expect_frame(Kind::replayed, 258, "older");
  expect_frame(Kind::replay_ended);

  socket->replay_from(0);
  request = replayer.receive();
  replayer.send({request[0], "", "topic", big_endian(0), "newer"});
  replayer.send({request[0], "", "", end, ""});
  expect_frame(Kind::replayed, 0, "newer");
  expect_frame(Kind::replay_ended);
}

TEST_F(EventSocketTest, EndsASilentReplayAndIgnoresItsLateAnswer) {
  subscribe(publisher.bind(), replayer.bind());
  socket->replay_from(1);
  const Parts ignored = replayer.receive();
  expect_frame(Kind::replay_ended);

  socket->replay_from(2);
  const Parts request = replayer.receive();
  replayer.send({ignored[0], "", big_endian(1), "late"});
  replayer.send({request[0], "", big_endian(2), "wanted"});
  expect_frame(Kind::replayed, 2, "wanted");
  socket->replay_from(3);
  expect_frame(Kind::replay_ended);
  expect_frame(Kind::replay_ended);
}

TEST_F(EventSocketTest, UnsubscribesWhenDestroyed) {
  subscribe(publisher.bind());
  socket.reset();
  EXPECT_EQ(publisher.receive(), Parts{std::string(1, '\0')});
  EXPECT_TRUE(received.empty());
}

TEST_F(EventSocketTest, SaysWhatIsWrongWithAnEndpoint) {
  const auto fault = [&](const std::string& endpoint, const std::string& replay_endpoint = "") {
    return error_of([&] { sockets.open(endpoint, replay_endpoint, received.listener()); });
  };
  const std::string taken = publisher.bind();
  EXPECT_THAT(fault("@" + taken), HasSubstr("choose another port"));
  EXPECT_THAT(fault(""), HasSubstr("write tcp://host:port"));
  EXPECT_THAT(fault("inproc://events"), HasSubstr("write tcp://host:port"));
  EXPECT_THAT(fault("tcp://127.0.0.1"), HasSubstr("no port"));
  EXPECT_THAT(fault("tcp://127.0.0.1:0"), HasSubstr("needs a port"));
  EXPECT_THAT(fault("tcp://*" + taken.substr(taken.rfind(':'))), HasSubstr("begin with @"));
  EXPECT_THAT(fault("ipc://" + folder.file(std::string(200, 'x'))), HasSubstr("too long"));
  EXPECT_THAT(fault("@ipc://" + folder.file("absent/events")), HasSubstr("cannot listen"));
  EXPECT_THAT(fault(taken, "nonsense"), HasSubstr("nonsense"));
  EXPECT_THAT(fault(taken, "@" + taken), HasSubstr("the engine binds it"));

  std::ofstream(folder.file("notes")) << "keep";
  EXPECT_THAT(fault("@ipc://" + folder.file("notes")), HasSubstr("other than a socket"));
  EXPECT_EQ(std::filesystem::file_size(folder.file("notes")), 4);
}

}  // namespace
}  // namespace reprise
