#pragma once

#include <chrono>
#include <string>
#include <string_view>
#include <vector>

#include "apps/gateway/api/reply_writer.hpp"

namespace reprise {

/// The base of writers for APIs whose reply is a list of items, each opened, extended and closed in turn.
class ItemWriter : public ReplyWriter {
 public:
  void add(size_t call, const Delta& delta) override;
  bool keeps_reply() const override { return true; }

 protected:
  enum class Kind { reasoning, text, call };

  struct Item {
    Kind kind = Kind::text;
    size_t index = 0;
    /// For a tool call, whose arguments are in `text`.
    std::string name;
    std::string engine_id;
    std::string text;
    bool is_open = true;
    /// A closed call whose arguments are not an object: it was cut, or the model broke it off.
    bool is_broken = false;
  };

  ItemWriter(const char* id_prefix, const ApiRequest& request, ReplyContext context);

  // Only for a stream.
  virtual void on_open(const Item& item) = 0;
  virtual void on_piece(const Item& item, std::string_view piece) = 0;
  virtual void on_close(const Item& item) = 0;

  /// Writes an event whose data is an object that begins with its `type`.
  void emit(std::string_view type, const auto& write_members) {
    JsonWriter json;
    json.object([&] {
      json.field("type", type);
      write_members(json);
    });
    write_event(type, json.text());
  }

  const std::vector<Item>& items() const { return items_; }
  Finish finish_reason() const { return finish_; }
  bool is_context_full() const { return is_context_full_; }
  const std::string& stop_string() const { return stop_string_; }

  /// How long the request asked for its prompt to be kept, or zero.
  std::chrono::seconds retention() const { return retention_; }
  /// The tokens to report as cache writes: the upstream engine's count, or else the new whole blocks if the
  /// request asked for retention.
  uint32_t written_tokens(const Usage& usage) const;

 private:
  void open(Kind kind, std::string name = {}, std::string engine_id = {});
  void extend(Kind kind, std::string_view piece);
  void append(Item& item, std::string_view piece);
  void close();

  std::chrono::seconds retention_;
  std::vector<Item> items_;
  Finish finish_ = Finish::none;
  bool is_context_full_ = false;
  std::string stop_string_;
};

}  // namespace reprise
