#include "apps/bench/load/client.hpp"

#include <curl/curl.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "schema/limits.hpp"
#include "schema/util/json_writer.hpp"

namespace reprise::bench {
namespace {

constexpr std::chrono::seconds connect_patience{10};

std::string root_of(std::string_view url) {
  for (const std::string_view end : {"/", "/v1"}) {
    if (url.ends_with(end)) url.remove_suffix(end.size());
  }
  return fmt::format("{}{}", url.contains("://") ? "" : "http://", url);
}

std::string body_of(const ChatCall& call, const Endpoint& endpoint) {
  JsonWriter json;
  json.object([&] {
    json.field("model", endpoint.model);
    json.key("messages").array([&] {
      for (const Utterance& message : call.messages) {
        json.object([&] {
          json.field("role", message.role);
          json.field("content", message.content);
        });
      }
    });
    json.field("user", call.user);
    json.field("max_tokens", call.reply_tokens);
    json.field("temperature", 0);
    if (endpoint.ignores_eos) json.field("ignore_eos", true);
    json.field("stream", true);
    json.key("stream_options").object([&] { json.field("include_usage", true); });
  });
  return json.take();
}

void* new_multi() {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  CURLM* multi = curl_multi_init();
  ensure(started == CURLE_OK && multi != nullptr, "libcurl starts");
  return multi;
}

}  // namespace

std::string Endpoint::address() const {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> parts(curl_url(), curl_url_cleanup);
  const std::string root = root_of(url);
  const bool is_http = root.starts_with("http://") || root.starts_with("https://");
  if (!is_http || root.find_first_of("?#") != std::string::npos ||
      curl_url_set(parts.get(), CURLUPART_URL, root.c_str(), 0) != CURLUE_OK)
    throw Error::invalid("--url must be like http://HOST:PORT, not " + in_quotes(url));
  for (const CURLUPart part : {CURLUPART_USER, CURLUPART_PASSWORD})
    curl_url_set(parts.get(), part, nullptr, 0);
  char* text = nullptr;
  ensure(curl_url_get(parts.get(), CURLUPART_URL, &text, 0) == CURLUE_OK,
         "a URL that was read can be written");
  return root_of(std::unique_ptr<char, void (*)(void*)>(text, curl_free).get());
}

Error interrupted() {
  return {Remedy::fix_request, "interrupted", "cancelled"};
}

struct Client::Transfer {
  ~Transfer() {
    curl_multi_remove_handle(multi, curl);
    curl_easy_cleanup(curl);
    curl_slist_free_all(headers);
  }

  /// No exception may cross libcurl's C frames.
  static size_t receive(char* bytes, size_t /*one*/, size_t size, void* self) {
    auto& transfer = *static_cast<Transfer*>(self);
    try {
      transfer.take({bytes, size});
      return size;
    } catch (const Error& error) {
      transfer.failure = error;
      return CURL_WRITEFUNC_ERROR;
    }
  }

  void take(std::string_view bytes) {
    if (on_bytes && status() == 200) return on_bytes(bytes);
    body += bytes;
    if (body.size() > limits::http_body_bytes) throw Error::invalid("the reply is too long to be one");
  }

  long status() const {
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    return status;
  }

  Error broken(CURLcode code, const Endpoint& endpoint) const {
    const std::string_view cause = detail.front() == '\0' ? curl_easy_strerror(code) : detail.data();
    curl_off_t connected_us = 0;
    curl_easy_getinfo(curl, CURLINFO_PRETRANSFER_TIME_T, &connected_us);
    if (code == CURLE_COULDNT_CONNECT || code == CURLE_COULDNT_RESOLVE_HOST || connected_us == 0) {
      return {Remedy::fix_request, fmt::format("cannot reach {}: {}", endpoint.address(), cause),
              std::string(unreachable)};
    }
    // Without the details, which vary, like failures are counted together.
    return Error::invalid(fmt::format("{} broke off: {}", path, curl_easy_strerror(code)));
  }

  Error refusal() const {
    const long code = status();
    const std::string message = fmt::format("{} answered {}: {}", path, code, complaint_in(body));
    if (code == 401 || code == 403) return Error::invalid(message + "; check --api-key or OPENAI_API_KEY");
    if (code != 429 && code != 503 && code != 529) return Error::invalid(message);
    curl_off_t pause_s = 0;
    curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &pause_s);
    const auto longest_s = static_cast<curl_off_t>(limits::run_seconds);
    return Error::overloaded(message).with_retry_after(
        std::chrono::seconds(std::clamp<curl_off_t>(pause_s, 0, longest_s)));
  }

  Result<std::string> outcome(CURLcode code, const Endpoint& endpoint) {
    if (failure) return std::unexpected(*failure);
    if (code != CURLE_OK) return std::unexpected(broken(code, endpoint));
    if (status() != 200) return std::unexpected(refusal());
    return std::move(body);
  }

  CURLM* multi = nullptr;
  CURL* curl = curl_easy_init();
  curl_slist* headers = nullptr;
  std::string path;
  std::string request;
  /// Takes a successful answer as it comes. Any other gathers in `body`.
  std::function<void(std::string_view)> on_bytes;
  std::function<void(Result<std::string>)> on_end;
  std::string body;
  std::optional<Error> failure;
  std::array<char, CURL_ERROR_SIZE> detail{};
};

Client::Client(Endpoint endpoint, std::stop_token stop)
    : endpoint_(std::move(endpoint)),
      stop_(std::move(stop)),
      multi_(new_multi(), [](void* multi) { curl_multi_cleanup(multi); }) {
  if (std::ranges::any_of(endpoint_.api_key, [](unsigned char byte) { return byte < ' ' || byte > '~'; }))
    throw Error::invalid("the API key has a line break, or another character that a header cannot hold");
}

Client::~Client() = default;

Client::Transfer& Client::open(std::string_view path, const std::vector<std::string>& headers,
                               std::chrono::seconds patience) {
  auto transfer = std::make_unique<Transfer>();
  CURL* curl = transfer->curl;
  ensure(curl != nullptr, "libcurl starts");
  transfer->multi = multi_.get();
  transfer->path = path;
  const auto add_header = [&](const std::string& line) {
    transfer->headers = curl_slist_append(transfer->headers, line.c_str());
  };
  std::ranges::for_each(headers, add_header);
  add_header("Content-Type: application/json");
  add_header("Expect:");  // Or a long prompt would wait for leave to be sent.
  if (!endpoint_.api_key.empty()) add_header("Authorization: Bearer " + endpoint_.api_key);

  curl_easy_setopt(curl, CURLOPT_URL, (root_of(endpoint_.url) + transfer->path).c_str());
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  // A proxy would be measured too.
  curl_easy_setopt(curl, CURLOPT_PROXY, "");
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, transfer->headers);
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "reprise");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, static_cast<long>(connect_patience.count()));
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, static_cast<long>(patience.count()));
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, transfer->detail.data());
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, Transfer::receive);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer.get());
  if (!endpoint_.ca_file.empty()) curl_easy_setopt(curl, CURLOPT_CAINFO, endpoint_.ca_file.c_str());
  // Nothing is sent before the next `poll`, so the caller may set more.
  curl_multi_add_handle(multi_.get(), curl);
  return *(transfers_[curl] = std::move(transfer));
}

void Client::start(const ChatCall& call, OnEnd on_end, OnPieces on_pieces) {
  Transfer& transfer = open("/v1/chat/completions", call.headers, call.patience);
  transfer.request = body_of(call, endpoint_);
  curl_easy_setopt(transfer.curl, CURLOPT_POSTFIELDS, transfer.request.c_str());

  const auto reader = std::make_shared<ReplyReader>(now());
  transfer.on_bytes = [reader, on_pieces = std::move(on_pieces)](std::string_view bytes) {
    const Time arrived = now();
    if (const size_t pieces = reader->feed(bytes, arrived); pieces > 0 && on_pieces)
      on_pieces(pieces, arrived);
  };
  transfer.on_end = [reader, on_end = std::move(on_end)](const Result<std::string>& answer) {
    on_end(answer.and_then([&](const std::string& /*body*/) -> Result<Reply> {
      try {
        return std::move(*reader).finish();
      } catch (const Error& error) {
        return std::unexpected(error);
      }
    }));
  };
}

void Client::poll(Time deadline) {
  using std::chrono::milliseconds;
  const std::stop_callback wake(stop_, [this] { curl_multi_wakeup(multi_.get()); });
  const auto wait = std::clamp(std::chrono::ceil<milliseconds>(deadline - now()), {}, milliseconds(1000));
  int count = 0;
  if (curl_multi_poll(multi_.get(), nullptr, 0, static_cast<int>(wait.count()), nullptr) != CURLM_OK ||
      curl_multi_perform(multi_.get(), &count) != CURLM_OK)
    throw Error::unavailable("libcurl cannot wait for its connections; is there memory?");
  while (const CURLMsg* message = curl_multi_info_read(multi_.get(), &count)) {
    const auto transfer = std::move(transfers_.extract(message->easy_handle).mapped());
    transfer->on_end(transfer->outcome(message->data.result, endpoint_));
  }
}

void Client::wait_until(const std::function<bool()>& holds, Time deadline) {
  while (!holds() && !is_stopped()) poll(deadline);
  if (!is_stopped()) return;
  transfers_.clear();
  throw interrupted();
}

std::vector<Reply> Client::ask_all(const std::vector<ChatCall>& calls) {
  std::vector<Result<Reply>> outcomes;
  for (const ChatCall& call : calls)
    start(call, [&](Result<Reply> outcome) { outcomes.push_back(std::move(outcome)); });
  wait_until([&] { return outcomes.size() == calls.size(); });
  std::vector<Reply> replies;
  for (Result<Reply>& outcome : outcomes) {
    if (!outcome) throw Error(outcome.error());
    replies.push_back(*std::move(outcome));
  }
  return replies;
}

Reply Client::ask(const ChatCall& call) {
  return ask_all({call}).front();
}

std::string Client::get(std::string_view path) {
  std::optional<Result<std::string>> answer;
  open(path, {}, connect_patience).on_end = [&](Result<std::string> outcome) { answer = std::move(outcome); };
  wait_until([&] { return answer.has_value(); });
  if (!*answer) throw Error(answer->error());
  return **answer;
}

void Client::pause(Seconds length) {
  const Time end = after(now(), length);
  wait_until([&] { return now() >= end; }, end);
}

}  // namespace reprise::bench
