#include "apps/net/http_clients.hpp"

#include <fmt/format.h>
#include <pthread.h>
#include <boost/asio/executor_work_guard.hpp>

#include <algorithm>
#include <csignal>
#include <thread>
#include <utility>
#include <vector>

#include "apps/net/connection_pool.hpp"
#include "schema/limits.hpp"

namespace reprise {
namespace {

using ClientThread = boost::asio::io_context::executor_type;

/// An `HttpTransfer` that posts each operation to the `HttpClients` thread.
class PostedTransfer : public HttpTransfer {
 public:
  PostedTransfer(ClientThread thread, std::shared_ptr<RoundTrip> trip)
      : thread_(std::move(thread)), trip_(std::move(trip)) {}

  ~PostedTransfer() override {  // NOLINT(bugprone-exception-escape): only if memory has run out
    if (trip_->is_over.exchange(true)) return;
    boost::asio::post(thread_, [trip = std::move(trip_)] {
      if (const auto connection = std::exchange(trip->connection, {})) connection->close();
      trip->finish({});
    });
  }

  void pause(bool is_paused) override {
    if (trip_->is_over) return;
    boost::asio::post(thread_, [trip = trip_, is_paused] {
      trip->is_paused = is_paused;
      if (trip->connection) trip->connection->listen();
    });
  }

 private:
  ClientThread thread_;
  std::shared_ptr<RoundTrip> trip_;
};

/// What follows the path in every request to a server.
std::string common_head(const Origin& origin, const std::string& api_key) {
  if (!std::ranges::all_of(api_key, [](unsigned char letter) { return letter >= ' ' && letter <= '~'; }))
    throw Error::invalid("an upstream's API key has a line break, or another character that a header cannot");
  std::string host = origin.server.text();
  if (origin.server.port == (origin.is_tls ? 443 : 80)) host.resize(host.rfind(':'));
  std::string head = fmt::format(" HTTP/1.1\r\nHost: {}\r\nUser-Agent: reprise\r\n", host);
  if (!api_key.empty()) head += fmt::format("Authorization: Bearer {}\r\n", api_key);
  return head;
}

/// An `HttpClient` that sends through a `ConnectionPool`.
class PooledClient : public HttpClient {
 public:
  PooledClient(ClientThread thread, std::shared_ptr<ConnectionPool> pool, std::string base_path,
               std::string common_head)
      : thread_(std::move(thread)),
        pool_(std::move(pool)),
        base_path_(std::move(base_path)),
        common_head_(std::move(common_head)) {}

  ~PooledClient() override {  // NOLINT(bugprone-exception-escape): only if memory has run out
    boost::asio::post(thread_, [pool = std::move(pool_)] { pool->retire(); });
  }

  std::unique_ptr<HttpTransfer> send(HttpCall call, Listener listener) override {
    auto trip = std::make_shared<RoundTrip>();
    std::string head = head_of(call);
    trip->request.emplace(std::move(head), call.body, std::move(call.body_owner), std::move(call.body_end));
    trip->listener = std::move(listener);
    boost::asio::post(thread_, [pool = pool_, trip]() mutable { pool->send(std::move(trip)); });
    return std::make_unique<PostedTransfer>(thread_, std::move(trip));
  }

 private:
  std::string head_of(const HttpCall& call) const {
    const size_t body_bytes = call.body.size() + call.body_end.size();
    if (body_bytes == 0)
      return fmt::format("GET {}{}{}{}\r\n", base_path_, call.path, common_head_, call.headers);
    return fmt::format("POST {}{}{}{}Content-Type: application/json\r\nContent-Length: {}\r\n\r\n",
                       base_path_, call.path, common_head_, call.headers, body_bytes);
  }

  ClientThread thread_;
  std::shared_ptr<ConnectionPool> pool_;
  std::string base_path_;
  std::string common_head_;
};

void run_clients(boost::asio::io_context& context) {
  pthread_setname_np(pthread_self(), "reprise-http");
  // OpenSSL writes to its sockets with no MSG_NOSIGNAL.
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  const auto work = boost::asio::make_work_guard(context);
  context.run();
}

}  // namespace

struct HttpClients::State {
  TlsContexts tls_contexts;
  /// An unfinished line of a head goes first, and must leave room to read.
  std::vector<char> read_buffer = std::vector<char>(2 * limits::http_header_bytes);
  boost::asio::io_context context{1};
  std::jthread thread{[this] { run_clients(context); }};
};

HttpClients::HttpClients() : state_(std::make_unique<State>()) {}

HttpClients::~HttpClients() {  // NOLINT(bugprone-exception-escape): only if memory has run out
  // Posted, so that it runs after the last cancellations.
  boost::asio::post(state_->context, [&context = state_->context] { context.stop(); });
}

std::shared_ptr<HttpClient> HttpClients::client_for(const Origin& origin, const std::string& api_key,
                                                    const std::filesystem::path& ca_file) {
  std::string head = common_head(origin, api_key);
  TlsContext tls = origin.is_tls || !ca_file.empty() ? state_->tls_contexts.for_ca_file(ca_file) : nullptr;
  auto dialer = std::make_shared<Dialer>(state_->context, origin, std::move(tls));
  auto pool = std::make_shared<ConnectionPool>(state_->context, std::move(dialer), state_->read_buffer);
  return std::make_shared<PooledClient>(state_->context.get_executor(), std::move(pool), origin.base_path,
                                        std::move(head));
}

}  // namespace reprise
