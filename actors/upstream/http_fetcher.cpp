#include "actors/upstream/http_fetcher.hpp"

#include <fmt/format.h>

#include "schema/limits.hpp"
#include "schema/util/json_strings.hpp"

namespace reprise {

void HttpFetcher::fetch(HttpCall call, Duration deadline, Answered done) {
  const uint64_t number = ++last_fetch_;
  actor_.after(deadline, [this, number, deadline, path = call.path] {
    finish(number, std::unexpected(Error::unavailable(
                       fmt::format("no answer from {} within {:g} s", path, Seconds(deadline).count()))));
  });
  auto listener = actor_.door().wrap(std::bind_front(&HttpFetcher::on_progress, this, number));
  fetches_.try_emplace(number, client_->send(std::move(call), std::move(listener)), std::move(done));
}

void HttpFetcher::on_progress(uint64_t number, const HttpProgress& progress) {
  const auto found = fetches_.find(number);
  if (found == fetches_.end()) return;
  std::string& body = found->second.body;
  body += progress.body;
  if (progress.failure) return finish(number, std::unexpected(*progress.failure));
  if (body.size() > limits::http_body_bytes)
    return finish(number, std::unexpected(Error::unavailable("the server's response is too large")));
  if (progress.is_last) finish(number, HttpAnswer{progress.status, std::move(body)});
}

void HttpFetcher::finish(uint64_t number, const Result<HttpAnswer>& outcome) {
  if (const auto fetch = fetches_.extract(number)) fetch.mapped().done(outcome);
}

HttpCall probe_call(std::string_view model, std::string_view messages, std::string_view fields) {
  return post_call("/v1/chat/completions", fmt::format(R"({{"model":{},"messages":{}{},"max_tokens":1}})",
                                                       json_string(model), messages, fields));
}

HttpCall post_call(std::string path, std::string body) {
  const auto owned = std::make_shared<const std::string>(std::move(body));
  return {.path = std::move(path), .body = *owned, .body_owner = owned};
}

}  // namespace reprise
