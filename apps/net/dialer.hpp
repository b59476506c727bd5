#pragma once

#include <chrono>
#include <expected>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "apps/net/channel.hpp"
#include "apps/net/origin.hpp"
#include "apps/net/tls_contexts.hpp"

namespace reprise {

/// Opens channels to one server: resolves its name, tries each address and does the TLS handshake, all within
/// a deadline. Once constructed, it runs on the context's thread.
class Dialer : public std::enable_shared_from_this<Dialer> {
 public:
  /// Gets a channel, or why there is none.
  using Done = std::move_only_function<void(std::expected<Channel, std::string>)>;

  /// Throws an `Error` if the origin's `address` is not numeric.
  Dialer(boost::asio::io_context& context, Origin origin, TlsContext tls);

  const Origin& origin() const { return origin_; }
  void dial(Done done);

 private:
  class Attempt;

  void look_up();

  boost::asio::io_context& context_;
  Origin origin_;
  TlsContext tls_;
  /// Asio looks names up one at a time, so a burst of connections shares one answer.
  std::vector<boost::asio::ip::tcp::endpoint> endpoints_;
  std::chrono::steady_clock::time_point endpoints_expire_;
  bool is_looking_up_ = false;
  std::vector<std::weak_ptr<Attempt>> waiting_;
};

}  // namespace reprise
