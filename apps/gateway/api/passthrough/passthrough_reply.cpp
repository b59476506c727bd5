#include "apps/gateway/api/reply_writer.hpp"

#include <fmt/format.h>

namespace reprise {
namespace {

/// Relays an upstream engine's own reply, and adds the `reprise` object.
class PassthroughWriter : public ReplyWriter {
 public:
  PassthroughWriter(const ApiRequest& request, ReplyContext context)
      : ReplyWriter("", request, std::move(context)),
        include_usage_(request.include_usage),
        is_chat_(request.api == Api::chat) {}

  void add(size_t /*call*/, const Delta& delta) override {
    if (delta.finish == Finish::none) return write(delta.passthrough_bytes);
    if (delta.finish == Finish::length) write_length_finish();
    last_object_ = delta.passthrough_bytes;
  }

  void finish(const Usage& usage) override {
    if (!streams()) return write(with_reprise_object(usage));
    if (include_usage_ && !last_object_.empty()) write_event("", with_reprise_object(usage));
    write_event("", "[DONE]");
  }

 private:
  /// Clients treat a stream with no finish reason as complete, so a truncated one needs this chunk.
  void write_length_finish() {
    JsonWriter json;
    json.object([&] {
      json.field("id", id());
      json.field("object", is_chat_ ? "chat.completion.chunk" : "text_completion");
      json.field("created", context().created_s);
      json.field("model", context().model);
      json.key("choices").raw(fmt::format(R"([{{"index":0,{},"finish_reason":"length"}}])",
                                          is_chat_ ? R"("delta":{})" : R"("text":"")"));
    });
    write_event("", json.text());
  }

  /// Returns the engine's last JSON object with the `reprise` member appended.
  std::string with_reprise_object(const Usage& usage) {
    JsonWriter ours;
    ours.object([&] { write_reprise(ours, usage); });
    last_object_.resize(last_object_.find_last_not_of(" \t\r\n", last_object_.rfind('}') - 1) + 1);
    if (!last_object_.ends_with('{')) last_object_ += ',';
    return std::move(last_object_.append(ours.text(), 1));
  }

  bool include_usage_;
  bool is_chat_;
  std::string last_object_;
};

}  // namespace

std::unique_ptr<ReplyWriter> make_passthrough_writer(const ApiRequest& request, ReplyContext context) {
  return std::make_unique<PassthroughWriter>(request, std::move(context));
}

}  // namespace reprise
