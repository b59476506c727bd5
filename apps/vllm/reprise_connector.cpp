#include "apps/vllm/reprise_connector.h"

#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <string>

#include "apps/vllm/embedded_node.hpp"
#include "schema/limits.hpp"
#include "schema/log.hpp"
#include "schema/tuning.hpp"

struct reprise_client {  // NOLINT(readability-identifier-naming): the name is C's
  reprise::connector::EmbeddedNode node;
  pid_t process = getpid();
};

namespace reprise::connector {
namespace {

thread_local std::string last_error;

/// No exception may reach C.
template <class Value>
Value attempt(Value failure, auto action) {
  try {
    return action();
  } catch (const std::exception& error) {
    last_error = error.what();
  } catch (...) {
    last_error = describe_current_exception();
  }
  return failure;
}

/// Gives what `action` counts, or 0 if it returns nothing.
template <class Value>
Value with_node(reprise_client* client, auto action) {
  return attempt<Value>(reprise_failed, [&]() -> Value {
    if (client == nullptr) throw Error::invalid("there is no client");
    if (client->process != getpid()) throw Error::invalid("the client belongs to the process that made it");
    if constexpr (std::is_void_v<decltype(action(client->node))>) {
      action(client->node);
      return 0;
    } else {
      return static_cast<Value>(action(client->node));
    }
  });
}

template <class Value>
std::span<Value> required(Value* values, size_t count = 1) {
  if (values == nullptr && count > 0) throw Error::invalid("an argument is null");
  return {values, count};
}

std::vector<BlockKey> keys_at(const reprise_key* keys, size_t count) {
  std::vector<BlockKey> copies;
  copies.reserve(count);
  for (const reprise_key& key : required(keys, count)) copies.push_back({key.low, key.high});
  return copies;
}

TransferSpec spec_for(uint64_t ticket, const reprise_blocks* given) {
  const reprise_blocks& blocks = required(given).front();
  const auto slots = required(blocks.slots, blocks.count);
  return {.ticket = ticket,
          .keys = keys_at(blocks.keys, blocks.count),
          .slots = {slots.begin(), slots.end()},
          .depth = blocks.depth};
}

WallTime date_of(double unix_s) {
  const Seconds latest = std::chrono::system_clock::now().time_since_epoch() + limits::longest_retention;
  const bool is_valid = unix_s >= 0;
  if (!is_valid) throw Error::invalid("keep_until_s is not a Unix time");
  return WallTime(std::chrono::duration_cast<WallTime::duration>(std::min(Seconds(unix_s), latest)));
}

}  // namespace
}  // namespace reprise::connector

namespace connector = reprise::connector;

int32_t reprise_interface_version() {
  return reprise_interface;
}

const char* reprise_last_error() {
  return connector::last_error.c_str();
}

uint32_t reprise_block_tokens() {
  return reprise::tuning::block_tokens;
}

reprise_key reprise_root_key(const char* scope, size_t scope_bytes, const char* salt, size_t salt_bytes) {
  const reprise::BlockKey root = reprise::root_key({scope, scope_bytes}, {salt, salt_bytes});
  return {root.low, root.high};
}

void reprise_chain_keys(reprise_key parent, const uint32_t* tokens, size_t token_count, reprise_key* keys) {
  std::vector<reprise::BlockKey> chain;
  reprise::extend_keys(chain, {parent.low, parent.high}, {tokens, token_count},
                       reprise::tuning::block_tokens);
  for (const reprise::BlockKey& key : chain) *keys++ = {key.low, key.high};
}

uint64_t reprise_format_id(const char* description, size_t bytes) {
  return std::to_underlying(reprise::format_id({description, bytes}));
}

reprise_client* reprise_join(const char* cluster_file, const char* node_name) {
  return connector::attempt<reprise_client*>(nullptr, [&] {
    static std::once_flag logging;
    std::call_once(logging, reprise::log::start, reprise::log::Level::warn);
    return new reprise_client{
        {connector::required(cluster_file).data(), connector::required(node_name).data()}};
  });
}

void reprise_leave(reprise_client* client) {
  // A forked child has none of the threads that it would wait for.
  if (client != nullptr && client->process == getpid()) delete client;
}

int64_t reprise_shards(reprise_client* client) {
  return connector::with_node<int64_t>(client, [](auto& node) { return node.shards(); });
}

int32_t reprise_mirror(reprise_client* client, const uint64_t* formats, size_t count) {
  return connector::with_node<int32_t>(client, [&](auto& node) {
    std::vector<reprise::FormatId> ids;
    for (const uint64_t format : connector::required(formats, count))
      ids.push_back(reprise::FormatId{format});
    node.mirror(std::move(ids));
  });
}

int64_t reprise_lookup(reprise_client* client, const reprise_key* keys, size_t count) {
  return connector::with_node<int64_t>(client, [&](auto& node) {
    const std::optional<size_t> held = node.lookup(connector::keys_at(keys, count));
    return held ? static_cast<int64_t>(*held) : int64_t{reprise_busy};
  });
}

int32_t reprise_attach(reprise_client* client, uint64_t format, const reprise_pages* pages,
                       double timeout_s) {
  return connector::with_node<int32_t>(client, [&](auto& node) {
    node.attach(reprise::FormatId{format}, connector::required(pages).front(), reprise::Seconds(timeout_s));
  });
}

int32_t reprise_announce(reprise_client* client, const char* model) {
  return connector::with_node<int32_t>(client,
                                       [&](auto& node) { node.announce(connector::required(model).data()); });
}

int32_t reprise_save(reprise_client* client, uint64_t ticket, const reprise_blocks* blocks,
                     double keep_until_s) {
  return connector::with_node<int32_t>(client, [&](auto& node) {
    connector::TransferSpec spec = connector::spec_for(ticket, blocks);
    spec.is_save = true;
    spec.keep_until = connector::date_of(keep_until_s);
    node.submit(std::move(spec));
  });
}

int32_t reprise_load(reprise_client* client, uint64_t ticket, const reprise_blocks* blocks) {
  return connector::with_node<int32_t>(client,
                                       [&](auto& node) { node.submit(connector::spec_for(ticket, blocks)); });
}

int64_t reprise_poll(reprise_client* client, reprise_outcome* outcomes, size_t capacity) {
  return connector::with_node<int64_t>(
      client, [&](auto& node) { return node.poll(connector::required(outcomes, capacity)); });
}
