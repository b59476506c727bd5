#include "apps/node/cluster_spec.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "apps/hub/hub.hpp"
#include "apps/node/secret_file.hpp"
#include "schema/util/file.hpp"

namespace reprise {
namespace {

bool is_wildcard(const HostPort& address) {
  return address.host == "0.0.0.0" || address.host == "::";
}

}  // namespace

std::vector<std::string> ScalerSpec::command_to(const std::string& verb, const std::string& name) const {
  std::vector<std::string> words = command;
  words.insert(words.end(), {verb, name});
  return words;
}

ClusterSpec ClusterSpec::load(const std::filesystem::path& file) {
  return parse(read_file(file), file);
}

const NodeSpec& ClusterSpec::node(std::string_view name) const {
  std::vector<std::string> names;
  for (const NodeSpec& node : nodes) {
    if (node.name == name) return node;
    names.push_back(node.name);
  }
  throw Error::invalid(
      fmt::format("{} has no node {}; {}", file.string(), in_quotes(name), suggest(name, names)));
}

std::string ClusterSpec::read_secret() const {
  if (!secret_file) return read_user_secret();
  const std::filesystem::path path = secret_file->as_path();
  return with_location(*secret_file, "is unusable: ", [&] { return read_secret_file(path); });
}

std::string ClusterSpec::locate(const std::string& model) const {
  const std::string beside = (file.parent_path() / model).string();
  return model.starts_with('.') || is_local_model(beside) ? beside : model;
}

bool ClusterSpec::is_scaled(std::string_view name) const {
  return std::ranges::any_of(each<ScalerSpec>(), [&](const ScalerSpec& scaler) {
    return std::ranges::contains(scaler.config.names, name);
  });
}

std::optional<std::string> node_name_error(std::string_view name) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '-' || letter == '_';
  };
  if (!name.empty() && name.size() <= limits::node_name_bytes && !name.starts_with('-') &&
      std::ranges::all_of(name, is_plain))
    return std::nullopt;
  return fmt::format("cannot name a node; use up to {} letters, digits, - and _", limits::node_name_bytes);
}

std::optional<std::string> listen_address_error(const HostPort& address) {
  if (!is_wildcard(address) && address.port != 0) return std::nullopt;
  return "is what other nodes dial, so it cannot be a wildcard; write this node's own name or address, and a "
         "port";
}

std::vector<std::string> gateway_urls(const NodeSpec& node) {
  std::vector<std::string> urls;
  for (const GatewaySpec& gateway : node.each<GatewaySpec>()) {
    const HostPort& http = gateway.http;
    if (http.port == 0 || (is_loopback(http.host) && !is_local(node.listen->host))) continue;
    urls.push_back("http://" + HostPort{is_wildcard(http) ? node.listen->host : http.host, http.port}.text());
  }
  return urls;
}

}  // namespace reprise
