#include <fmt/format.h>

#include <thread>

#include "apps/reprise/admin_client.hpp"
#include "apps/reprise/inspect/terminal_text.hpp"
#include "schema/util/json_writer.hpp"

namespace reprise {
namespace {

bool is_present(const std::string& name, const Json& status) {
  for (const Json& node : status.at("nodes").items()) {
    if (node.at("name").as_string() == name) return node.at("state").as_string() != "down";
    for (const Json& actor : node.at("actors").items()) {
      if (actor.at("name").as_string() == name) return true;
    }
  }
  return false;
}

}  // namespace

void drain(const std::string& name, const AdminOptions& options) {
  const AdminClient client(options);
  JsonWriter request;
  request.object([&] { request.field("name", name); });
  client.ask("/admin/drain", request.text());
  fmt::println("{} is draining", escaped(name));
  std::fflush(stdout);
  try {
    while (is_present(name, client.ask("/admin/status").root()))
      std::this_thread::sleep_for(std::chrono::milliseconds(200));
  } catch (const Error& error) {
    if (error.remedy() != Remedy::retry_elsewhere) throw;
    return fmt::println("No gateway is left to report when the drain ends");
  }
  fmt::println("{} has stopped", escaped(name));
}

}  // namespace reprise
