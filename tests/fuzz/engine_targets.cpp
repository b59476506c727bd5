#include <gtest/gtest.h>

#include <ranges>
#include <set>

#include "actors/text/reply/reply_parser.hpp"
#include "actors/upstream/kv_events/event_index.hpp"
#include "tests/actors/replies/families.hpp"
#include "tests/fuzz/target.hpp"

namespace reprise::fuzz {
namespace {

/// The parts of a model's reply, if it comes in pieces of this size.
std::vector<std::string> parts_of(std::string_view reply, size_t piece_bytes, const TextModel& model) {
  const Call call{.prompt = Chat{.tools = R"([{"function": {"name": "f"}}, {"function": {"name": "g"}}])"},
                  .generation = {.stop = {"STOP"}}};
  ReplyParser parser(
      std::make_shared<const ReplyRules>(ReplyRules::of(call, {}, model.reply_format, *model.tokenizer)));
  Delta whole;
  for (size_t sent = 0; sent < reply.size(); sent += piece_bytes)
    parser.push(reply.substr(sent, piece_bytes), whole);
  parser.finish(Finish::stop, whole);

  std::vector parts{whole.reasoning, whole.text};
  for (const auto& made : whole.tool_calls) parts.push_back(made.name + made.arguments);
  return parts;
}

}  // namespace

/// A model's reply, whose parts must not depend on how it was cut.
void read_reply(std::string_view input) {
  bool has_call = false;
  for (const std::string& name : toy::families | std::views::keys) {
    const TextModel& model = *toy::family(name);
    const std::vector<std::string> parts = parts_of(input, input.size(), model);
    EXPECT_EQ(parts_of(input, 1, model), parts) << name;
    has_call |= parts.size() > 2;
  }
  if (!has_call) throw Error::invalid("no model's format finds a call in it");
}

/// The changes that an index announces must add up to what it holds.
void read_kv_events(std::string_view input) {
  const KvBatch batch = decode_kv_batch(input);
  EventIndex index(4, 2000);
  ByTier<std::set<BlockKey>> announced;
  for (const KvEvent& event : batch.events) {
    index.apply(event);
    for (const Tier tier : {Tier::device, Tier::host}) {
      const BlockChanges changes = index.take_changes({}, tier);
      for (const BlockKey& key : changes.removed) announced[tier].erase(key);
      announced[tier].insert(changes.stored.begin(), changes.stored.end());
      EXPECT_TRUE(announced[tier] == std::ranges::to<std::set>(index.keys(tier)));
    }
  }
  if (batch.undecodable > 0) throw Error::invalid("an event was left out");
}

}  // namespace reprise::fuzz
