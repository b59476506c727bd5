// Clients that stall, or ask too much, on real sockets. How requests are spelt is in tests/e2e/test_http.py.

#include "apps/net/http_server.hpp"

#include <gmock/gmock.h>
#include <boost/asio/read.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>

#include "apps/net/http_connection.hpp"
#include "apps/net/request_reader.hpp"

namespace reprise {
namespace {

namespace asio = boost::asio;
using namespace std::chrono_literals;
using asio::ip::tcp;
using testing::AllOf;
using testing::EndsWith;
using testing::HasSubstr;
using testing::StartsWith;

constexpr std::string_view whole_request = "GET / HTTP/1.1\r\n\r\n";
constexpr std::string_view upload_head = "POST / HTTP/1.1\r\nContent-Length: 30000000\r\n\r\n";

void say_hello(const HttpRequest& /*request*/, const std::unique_ptr<Responder>& responder) {
  responder->respond({.body = "hello"});
}

/// Both ends of one connection, on the test's thread. The server has a short timeout.
class StalledClient : public testing::Test {
 protected:
  /// The bytes are there before the server looks, so no outcome depends on how fast the test runs.
  void open_with(std::string_view bytes, HttpHandler handler = say_hello) {
    tcp::acceptor acceptor(context, {asio::ip::address_v4::loopback(), 0});
    client.connect(acceptor.local_endpoint());
    HttpSocket socket = acceptor.accept(context.get_executor());
    asio::write(client, asio::buffer(bytes));
    if (!bytes.empty()) socket.wait(HttpSocket::wait_read);
    serve_connection(std::move(socket),
                     std::make_shared<HttpServerState>(std::move(handler), nullptr, 100ms));
  }

  /// Sends `byte` again and again, well within the server's timeout.
  void drip(char byte) {
    boost::system::error_code failure;
    asio::write(client, asio::buffer(&byte, 1), failure);
    if (failure) return;
    timer.expires_after(1ms);
    timer.async_wait([this, byte](boost::system::error_code) { drip(byte); });
  }

  std::string read_until_closed() {
    std::string received;
    asio::async_read(client, asio::dynamic_buffer(received),
                     [this](boost::system::error_code, size_t) { client.close(); });
    run();
    return received;
  }

  void run() {
    context.run_for(1min);
    EXPECT_TRUE(context.stopped()) << "the connection is still open";
  }

  asio::io_context context;
  HttpSocket client{context};
  asio::steady_timer timer{context};
};

const auto is_a_timeout = AllOf(StartsWith("HTTP/1.1 408"), HasSubstr("did not arrive whole within 0.1 s"));

TEST_F(StalledClient, ThatSaysNothingIsClosed) {
  open_with("");
  EXPECT_EQ(read_until_closed(), "");
}

TEST_F(StalledClient, ThatDripsBlankLinesIsClosed) {
  open_with("\r\n");
  drip('\n');
  EXPECT_EQ(read_until_closed(), "");
}

TEST_F(StalledClient, ThatIdlesAfterAResponseIsClosed) {
  open_with(whole_request);
  EXPECT_THAT(read_until_closed(), EndsWith("Connection: keep-alive\r\n\r\nhello"));
}

TEST_F(StalledClient, InItsHeadIsToldSo) {
  open_with("POST / HTTP/1.1\r\nContent-Le");
  EXPECT_THAT(read_until_closed(), is_a_timeout);
}

TEST_F(StalledClient, InItsBodyIsToldSo) {
  open_with(std::string(upload_head) + "{");
  EXPECT_THAT(read_until_closed(), is_a_timeout);
}

TEST_F(StalledClient, ThatDripsItsBodyGainsNoTime) {
  open_with(upload_head);
  drip(' ');
  EXPECT_THAT(read_until_closed(), is_a_timeout);
}

TEST_F(StalledClient, ThatDoesNotReadIsHungUpOn) {
  std::unique_ptr<Responder> stream;
  bool has_hung_up = false;
  const std::function<void()> write_on = [&] { stream->write(std::string(1 << 20, 'x'), write_on); };
  open_with(whole_request, [&](const HttpRequest& /*request*/, std::unique_ptr<Responder> responder) {
    stream = std::move(responder);
    stream->on_hang_up([&] { has_hung_up = true; });
    stream->begin({});
    write_on();
  });
  run();
  EXPECT_TRUE(has_hung_up);
}

TEST(HttpServer, RefusesAConnectionPastItsLimitWithoutWaitingForTheBody) {
  HttpServer server("127.0.0.1", 0, 2);
  server.serve(say_hello, {});
  const auto port = static_cast<uint16_t>(std::stoi(server.url().substr(server.url().rfind(':') + 1)));
  asio::io_context context;
  std::vector<HttpSocket> clients;
  const auto status_for = [&](std::string_view request) {
    HttpSocket& client = clients.emplace_back(context);
    client.connect({asio::ip::address_v4::loopback(), port});
    asio::write(client, asio::buffer(request));
    std::string line = "HTTP/1.1 ???";
    asio::read(client, asio::buffer(line));
    return line.substr(line.find(' ') + 1);
  };
  EXPECT_EQ(status_for(whole_request), "200");
  EXPECT_EQ(status_for(whole_request), "200");
  EXPECT_EQ(status_for(whole_request), "429");
  EXPECT_EQ(status_for(upload_head), "429");
}

TEST(RequestReader, ADeclaredLengthTakesNoMemory) {
  const std::string bytes = std::string(upload_head) + std::string(100, ' ');
  std::string_view input = bytes;
  RequestReader reader("");
  reader.read(input);
  EXPECT_EQ(input.size(), 100U) << "it stops at the end of the head";
  reader.read(input);
  EXPECT_EQ(reader.request().body.size(), 100U);
  EXPECT_LT(reader.request().body.capacity(), 10'000U);
}

TEST(RequestReader, ReadsTheSameHoweverTheBytesAreCut) {
  const std::string bytes =
      "\r\nPOST http://x/a%20b?c HTTP/1.1\r\nTransfer-Encoding: Chunked\r\nKEY: 1\r\nKey: 2\r\n\r\n"
      "3;note=1\r\nabc\r\nA\r\n0123456789\r\n0\r\nKey: late\r\n\r\n";
  for (size_t step = 1; step <= bytes.size(); ++step) {
    RequestReader reader("");
    std::string unread;
    for (size_t start = 0; start < bytes.size(); start += step) {
      const std::string arrived = unread + bytes.substr(start, step);
      std::string_view input = arrived;
      reader.read(input);
      reader.read(input);  // It may have stopped after the head.
      unread = input;
    }
    ASSERT_TRUE(reader.is_complete()) << step;
    EXPECT_EQ(reader.request().path, "/a b");
    EXPECT_EQ(reader.request().header("key"), "1, 2");
    EXPECT_EQ(reader.request().body, "abc0123456789");
  }
}

}  // namespace
}  // namespace reprise
