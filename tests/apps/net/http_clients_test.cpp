#include "apps/net/http_clients.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <fstream>
#include <list>
#include <thread>

#include "apps/net/response_reader.hpp"
#include "tests/apps/net/manual_server.hpp"
#include "tests/error_of.hpp"

namespace reprise {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

constexpr std::string_view ok_response = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";
constexpr std::string_view stream_head =
    "HTTP/1.1 200 OK\r\nContent-Type: Text/Event-Stream; charset=utf-8\r\nTransfer-Encoding: chunked\r\n\r\n";

/// A call, and the updates that its listener gets.
struct SentCall {
  explicit SentCall(HttpClient& client, HttpCall call = {.path = "/health"})
      : transfer(client.send(std::move(call), updates.listener())) {}

  /// The last update, with all of the remaining body.
  HttpProgress rest() const {
    std::string body;
    for (;;) {
      HttpProgress update = updates.next();
      body += update.body;
      if (!update.is_last) continue;
      update.body = std::move(body);
      return update;
    }
  }

  std::string failure() const {
    const HttpProgress update = rest();
    return update.failure ? update.failure->what() : "(no failure)";
  }

  ListenerQueue<HttpProgress> updates;
  std::unique_ptr<HttpTransfer> transfer;
};

std::shared_ptr<const std::string> long_text(size_t bytes) {
  std::string text;
  for (size_t number = 0; text.size() < bytes; ++number) text += fmt::format("{:1000},", number);
  return std::make_shared<const std::string>(std::move(text));
}

/// The parameter is whether it speaks TLS.
class HttpClientTest : public testing::TestWithParam<bool> {
 protected:
  HttpClientTest() { server.listen(); }

  Origin origin() const { return {GetParam(), {"engine.test", server.port()}, "127.0.0.1", "/base"}; }
  ManualPeer accept() const { return server.accept(GetParam() ? &certificate : nullptr); }

  static void answer(ManualPeer& peer, const SentCall& sent) {
    peer.read_head();
    peer.write(ok_response);
    const HttpProgress update = sent.rest();
    EXPECT_EQ(update.body, "ok");
    EXPECT_FALSE(update.failure);
  }

  /// When this returns, the clients' thread has done all that it was asked before.
  void settle() {
    const ManualServer other;
    SentCall(*clients.client_for({false, {"127.0.0.1", other.port()}}, "", "")).rest();
  }

  Certificate certificate{"DNS:engine.test"};
  ManualServer server;
  HttpClients clients;
  std::shared_ptr<HttpClient> client = clients.client_for(origin(), "sk-secret", certificate.file());
};

INSTANTIATE_TEST_SUITE_P(, HttpClientTest, testing::Bool(),
                         [](const auto& each) { return each.param ? "Tls" : "Plain"; });

TEST_P(HttpClientTest, WritesAGetAndAPostOnOneConnection) {
  const std::string common = fmt::format(
      "HTTP/1.1\r\nHost: engine.test:{}\r\nUser-Agent: reprise\r\nAuthorization: Bearer sk-secret\r\n",
      server.port());
  const SentCall get(*client);
  ManualPeer peer = accept();
  EXPECT_EQ(peer.read_head(), "GET /base/health " + common + "\r\n");
  peer.write("HTTP/1.1 429 Slow\r\nRetry-After: 7\r\nContent-Length: 4\r\n\r\nbusy");
  const HttpProgress update = get.updates.next();
  EXPECT_EQ(update.status, 429);
  EXPECT_EQ(update.retry_after.count(), 7);
  EXPECT_EQ(update.body, "busy");
  EXPECT_TRUE(update.is_last && !update.is_event_stream && !update.failure);

  const SentCall post(*client,
                      {.path = "/v1/chat", .headers = "X-Rank: 1\r\n", .body = "{\"a\":", .body_end = "1}"});
  EXPECT_EQ(peer.read_head(), "POST /base/v1/chat " + common +
                                  "X-Rank: 1\r\nContent-Type: application/json\r\nContent-Length: 7\r\n\r\n");
  EXPECT_EQ(peer.read(7), "{\"a\":1}");
  peer.write("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 307 Moved\r\nLocation: /x\r\nContent-Length: 0\r\n\r\n");
  EXPECT_EQ(post.updates.next().status, 307);
  EXPECT_FALSE(server.has_connection());
}

TEST_P(HttpClientTest, JoinsTheChunksOfOneReadAndLetsGoOfTheRequest) {
  auto body = long_text(1);
  const std::weak_ptr<const std::string> watched = body;
  const std::string_view text = *body;
  const SentCall sent(*client, {.path = "/", .body = text, .body_owner = std::move(body)});
  ManualPeer peer = accept();
  peer.read_head();
  peer.write(std::string(stream_head) + "1\r\na\r\n2\r\nbc\r\n");
  const HttpProgress first = sent.updates.next();
  EXPECT_TRUE(first.status == 200 && first.is_event_stream && !first.is_last);
  EXPECT_EQ(first.body, "abc");
  EXPECT_TRUE(watched.expired());

  peer.write("1\r\nd\r\n0\r\n\r\n");
  const HttpProgress last = sent.updates.next();
  EXPECT_TRUE(last.status == 200 && last.is_event_stream && last.is_last && !last.failure);
  EXPECT_EQ(last.body, "d");
}

TEST_P(HttpClientTest, CarriesLongBodiesBothWays) {
  const auto text = long_text(20 << 20);
  const SentCall sent(*client, {.path = "/", .body = *text, .body_owner = text, .body_end = "end"});
  ManualPeer peer = accept();
  peer.read_head();
  EXPECT_TRUE(peer.read(text->size() + 3) == *text + "end");
  // The client reads no further ahead than its listener, so the reply cannot be written first.
  const std::jthread writer(
      [&] { peer.write(fmt::format("{}{:x}\r\n{}\r\n0\r\n\r\n", stream_head, text->size(), *text)); });
  EXPECT_TRUE(sent.rest().body == *text);
}

TEST_P(HttpClientTest, ReadsABodyThatEndsWithTheConnection) {
  const SentCall sent(*client);
  ManualPeer peer = accept();
  peer.read_head();
  peer.write("HTTP/1.0 200 OK\r\n\r\nall of it");
  peer.close();
  const HttpProgress update = sent.rest();
  EXPECT_EQ(update.body, "all of it");
  EXPECT_FALSE(update.failure);
}

TEST_P(HttpClientTest, ReportsAResponseThatIsCutOrWrongAndDoesNotRepeatTheCall) {
  const std::vector<std::pair<std::string, std::string>> faults{
      {std::string(stream_head) + "1\r\na\r\n", "ended before the response did"},
      {"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\na", "ended before the response did"},
      {"HTTP/1.1 2", "ended before the response did"},
      {std::string(stream_head) + "zz\r\n", "not valid HTTP"},
      {"SSH-2.0-OpenSSH\r\n", "not valid HTTP"},
      {"HTTP/1.1 200 OK\r\nLong: " + std::string(65'530, 'a'), "not valid HTTP"},
  };
  for (const auto& [response, fault] : faults) {
    const SentCall first(*client);
    ManualPeer peer = accept();
    answer(peer, first);
    const SentCall second(*client);
    peer.read_head();
    peer.write(response);
    peer.stop_writing();
    EXPECT_THAT(second.failure(),
                AllOf(HasSubstr(fault), HasSubstr(origin().text()), Not(HasSubstr("secret"))));
    EXPECT_FALSE(server.has_connection());
  }
}

TEST_P(HttpClientTest, TriesOnceMoreIfAReusedConnectionDies) {
  const SentCall first(*client);
  ManualPeer old_peer = accept();
  answer(old_peer, first);

  const SentCall second(*client, {.path = "/", .body_end = "{}"});
  const std::string head = old_peer.read_head();
  old_peer.close();
  ManualPeer new_peer = accept();
  EXPECT_EQ(new_peer.read_head(), head);
  EXPECT_EQ(new_peer.read(2), "{}");
  new_peer.write(ok_response);
  EXPECT_EQ(second.rest().body, "ok");

  const SentCall third(*client);
  new_peer.read_head();
  new_peer.close();
  accept().read_head();
  EXPECT_THAT(third.failure(), HasSubstr("with no response"));
  EXPECT_FALSE(server.has_connection());
}

TEST_P(HttpClientTest, DeliversARefusalThatComesBeforeTheBodyIsWritten) {
  const auto text = long_text(30 << 20);
  for (const bool closes : {false, true}) {
    const SentCall sent(*client, {.path = "/", .body = *text, .body_owner = text});
    ManualPeer peer = accept();
    peer.read_head();
    peer.write("HTTP/1.1 413 Too Large\r\nContent-Length: 3\r\n\r\nbig");
    if (closes) peer.close();
    const HttpProgress update = sent.rest();
    EXPECT_EQ(update.status, 413);
    EXPECT_EQ(update.body, "big");
    EXPECT_FALSE(update.failure);
  }
}

TEST_P(HttpClientTest, TakesTheNewestIdleConnectionAndDropsOneThatTheServerCloses) {
  const SentCall first(*client);
  ManualPeer older = accept();
  older.read_head();
  const SentCall second(*client);
  ManualPeer newer = accept();
  older.write(ok_response);
  first.rest();
  answer(newer, second);
  answer(newer, SentCall(*client));

  newer.stop_writing();
  EXPECT_TRUE(newer.sees_hang_up());
  answer(older, SentCall(*client));
  EXPECT_FALSE(server.has_connection());
}

TEST_P(HttpClientTest, DoesNotReuseAConnectionThatIsClosingOrHasSaidTooMuch) {
  for (const std::string& response :
       {std::string("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 2\r\n\r\nok"),
        std::string(ok_response) + "HTTP/1.1 500 Stray\r\n"}) {
    const SentCall first(*client);
    ManualPeer peer = accept();
    peer.read_head();
    peer.write(response);
    EXPECT_EQ(first.rest().body, "ok");
    const SentCall second(*client);
    EXPECT_TRUE(peer.sees_hang_up());
    accept().read_head();
    EXPECT_THAT(second.failure(), HasSubstr("with no response"));
  }
}

TEST_P(HttpClientTest, ClosesTheConnectionOfACancelledCallEvenIfItIsPaused) {
  for (const bool is_paused : {false, true}) {
    SentCall sent(*client);
    ManualPeer peer = accept();
    peer.read_head();
    peer.write(stream_head);
    EXPECT_EQ(sent.updates.next().status, 200);
    sent.transfer->pause(is_paused);
    sent.transfer.reset();
    EXPECT_TRUE(peer.sees_hang_up());
    settle();
    EXPECT_TRUE(sent.updates.empty());
  }
}

TEST_P(HttpClientTest, ReadsNothingWhilePaused) {
  const SentCall sent(*client);
  ManualPeer peer = accept();
  peer.read_head();
  sent.transfer->pause(true);
  settle();
  peer.write(ok_response);
  settle();
  EXPECT_TRUE(sent.updates.empty());
  sent.transfer->pause(false);
  EXPECT_EQ(sent.rest().body, "ok");
}

TEST_P(HttpClientTest, FinishesACallThatOutlivesItsClient) {
  const SentCall sent(*client);
  client.reset();
  ManualPeer peer = accept();
  answer(peer, sent);
  EXPECT_TRUE(peer.sees_hang_up());
}

TEST_P(HttpClientTest, NamesARefusedConnection) {
  const ManualServer closed_port;
  const SentCall sent(
      *clients.client_for({GetParam(), {"127.0.0.1", closed_port.port()}}, "", certificate.file()));
  const HttpProgress update = sent.rest();
  EXPECT_EQ(update.status, 0);
  ASSERT_TRUE(update.failure);
  EXPECT_EQ(update.failure->remedy(), Remedy::retry_elsewhere);
  EXPECT_THAT(update.failure->what(), HasSubstr("refused"));
}

TEST(HttpClients, ResolvesANameForABurstOfCallsAndSendsNoEmptyKey) {
  const ManualServer server;
  server.listen();
  HttpClients clients;
  const auto client = clients.client_for({false, {"localhost", server.port()}}, "", "");
  std::list<SentCall> calls;
  for (int count = 0; count < 20; ++count) calls.emplace_back(*client);
  for (size_t count = 0; count < calls.size(); ++count) {
    ManualPeer peer = server.accept();
    EXPECT_THAT(peer.read_head(), AllOf(HasSubstr("Host: localhost:"), Not(HasSubstr("Authorization"))));
    peer.write("HTTP/1.0 200 OK\r\n\r\nok");
  }
  for (const SentCall& sent : calls) EXPECT_EQ(sent.rest().body, "ok");
}

TEST(HttpClients, GivesUpOnASilentHandshakeAndOnAnIdleConnection) {
  const Certificate certificate("IP:127.0.0.1");
  const ManualServer silent;
  const ManualServer server;
  silent.listen();
  server.listen();
  HttpClients clients;
  const SentCall unanswered(
      *clients.client_for({true, {"127.0.0.1", silent.port()}}, "", certificate.file()));
  const auto client = clients.client_for({false, {"127.0.0.1", server.port()}}, "", "");
  const SentCall answered(*client);
  ManualPeer peer = server.accept();
  peer.read_head();
  peer.write(ok_response);
  EXPECT_EQ(answered.rest().body, "ok");
  EXPECT_TRUE(peer.sees_hang_up());
  EXPECT_THAT(unanswered.failure(), HasSubstr("no TLS handshake within 5 s"));
}

TEST(HttpClients, ChecksTheCertificateAgainstTheNameAndTheCaFile) {
  const Certificate certificate("DNS:engine.test,IP:127.0.0.1");
  const Certificate unrelated("DNS:engine.test");
  const ManualServer server;
  server.listen();
  HttpClients clients;
  const auto ask = [&](const std::string& host, const std::string& ca_file) {
    return SentCall(*clients.client_for({true, {host, server.port()}, "127.0.0.1"}, "", ca_file));
  };
  for (const auto& [host, sent_name] : {std::pair{"engine.test.", "engine.test"}, {"127.0.0.1", ""}}) {
    const SentCall sent = ask(host, certificate.file());
    ManualPeer peer = server.accept(&certificate);
    EXPECT_EQ(peer.server_name(), sent_name);
    peer.read_head();
    peer.write(ok_response);
    EXPECT_EQ(sent.rest().body, "ok");
  }
  const auto refusal = [&](const std::string& host, const std::string& ca_file) {
    const SentCall sent = ask(host, ca_file);
    server.accept(&certificate);
    return sent.failure();
  };
  EXPECT_THAT(refusal("other.test", certificate.file()),
              HasSubstr("certificate is refused: hostname mismatch"));
  EXPECT_THAT(refusal("127.0.0.2", certificate.file()), HasSubstr("IP address mismatch"));
  EXPECT_THAT(refusal("engine.test", unrelated.file()), HasSubstr("certificate is refused"));
  EXPECT_THAT(refusal("engine.test", ""), HasSubstr("certificate is refused"));

  const SentCall to_plain_server = ask("engine.test", certificate.file());
  ManualPeer peer = server.accept();
  peer.write("HTTP/1.1 400 Bad Request\r\n\r\n");
  EXPECT_THAT(to_plain_server.failure(), HasSubstr("TLS failed"));
}

TEST(HttpClients, TrustsWhatTheEnvironmentNames) {
  const Certificate certificate("IP:127.0.0.1");
  const ManualServer server;
  server.listen();
  // NOLINTBEGIN(concurrency-mt-unsafe): no other thread is running
  setenv("SSL_CERT_FILE", certificate.file().c_str(), 1);
  {
    HttpClients clients;
    const SentCall sent(*clients.client_for({true, {"127.0.0.1", server.port()}}, "", ""));
    ManualPeer peer = server.accept(&certificate);
    peer.read_head();
    peer.write(ok_response);
    EXPECT_EQ(sent.rest().body, "ok");
  }
  unsetenv("SSL_CERT_FILE");
  // NOLINTEND(concurrency-mt-unsafe)
}

TEST(HttpClients, RefusesBadSettingsAtOnce) {
  const ScratchFolder folder;
  std::ofstream(folder.file("notes.txt")) << "not a certificate";
  const ManualServer server;
  const Origin origin{true, {"127.0.0.1", server.port()}};
  HttpClients clients;
  EXPECT_THAT(error_of([&] { clients.client_for(origin, "", folder.file("absent.pem")); }),
              AllOf(HasSubstr("absent.pem"), HasSubstr("No such file")));
  EXPECT_THAT(error_of([&] { clients.client_for(origin, "", folder.file("notes.txt")); }),
              HasSubstr("no certificate"));
  EXPECT_THAT(error_of([&] { clients.client_for(origin, "secret\r\nX: 1", ""); }),
              AllOf(HasSubstr("line break"), Not(HasSubstr("secret"))));
  EXPECT_THAT(error_of([&] { clients.client_for({false, origin.server, "pod"}, "", ""); }),
              HasSubstr("not a numeric address"));
}

TEST(ResponseReader, ReadsTheSameHoweverTheBytesAreCut) {
  const std::string response = fmt::format(
      "HTTP/1.1 103 Hints\r\nRetry-After: 9\r\n\r\n{}3;note=1\r\nabc\r\n10\r\n0123456789abcdef\r\n0\r\nLate: "
      "1\r\n\r\n",
      stream_head);
  for (size_t step = 1; step <= response.size(); ++step) {
    ResponseReader reader;
    std::string unparsed;
    std::string body;
    for (size_t start = 0; start < response.size(); start += step) {
      ASSERT_FALSE(reader.is_complete());
      const std::string arrived = unparsed + response.substr(start, step);
      std::string_view input = arrived;
      ASSERT_EQ(reader.read(input), std::nullopt) << step;
      unparsed = input;
      if (!reader.has_update()) continue;
      const HttpProgress update = reader.take_update();
      ASSERT_TRUE(update.status == 200 && update.is_event_stream && update.retry_after.count() == 0);
      body += update.body;
    }
    EXPECT_EQ(body, "abc0123456789abcdef") << step;
    EXPECT_TRUE(reader.keeps_alive() && unparsed.empty()) << step;
  }
}

}  // namespace
}  // namespace reprise
