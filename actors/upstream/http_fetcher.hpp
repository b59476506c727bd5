#pragma once

#include <map>

#include "actors/runtime/composite_actor.hpp"
#include "actors/upstream/http_client.hpp"

namespace reprise {

struct HttpAnswer {
  unsigned status = 0;
  std::string body;
};

/// Makes an actor's small HTTP requests to an upstream's server, each with a deadline.
class HttpFetcher {
 public:
  using Answered = std::move_only_function<void(const Result<HttpAnswer>&)>;

  HttpFetcher(CompositeActor& actor, std::shared_ptr<HttpClient> client)
      : actor_(actor), client_(std::move(client)) {}

  /// Calls `done` exactly once, in one of the actor's turns.
  void fetch(HttpCall call, Duration deadline, Answered done);

 private:
  struct Fetch {
    std::unique_ptr<HttpTransfer> transfer;
    Answered done;
    std::string body;
  };

  void on_progress(uint64_t number, const HttpProgress& progress);
  void finish(uint64_t number, const Result<HttpAnswer>& outcome);

  CompositeActor& actor_;
  std::shared_ptr<HttpClient> client_;
  std::map<uint64_t, Fetch> fetches_;
  uint64_t last_fetch_ = 0;
};

/// A chat for one token, which shows whether the engine computes. `messages` is a JSON array, and `fields`
/// has more members, each after a comma.
HttpCall probe_call(std::string_view model, std::string_view messages, std::string_view fields = {});

HttpCall post_call(std::string path, std::string body);
inline constexpr std::string_view probe_messages = R"([{"role":"user","content":"Hello"}])";

}  // namespace reprise
