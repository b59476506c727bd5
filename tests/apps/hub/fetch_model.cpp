// Fetches a model for the Python tests, and prints its path. It refuses one whose config.json or GGUF
// metadata has the key `refuse`, fetches no weights if given a second argument, and stops when a line arrives
// on standard input.

#include <unistd.h>

#include <iostream>
#include <thread>

#include "apps/hub/hub.hpp"
#include "schema/log.hpp"
#include "schema/util/json.hpp"

namespace reprise {
namespace {

void check_config(const std::filesystem::path& folder) {
  if (JsonDocument::load(folder / "config.json").root().find("refuse")) throw Error::invalid("refused");
}

void check_gguf(const GgufParts& headers) {
  if (headers.first().find("refuse")) throw Error::invalid("refused");
}

std::stop_token stop_on_input() {
  const std::stop_source source;
  std::thread([source] {
    char byte = 0;
    if (::read(STDIN_FILENO, &byte, 1) == 1) source.request_stop();
  }).detach();
  return source.get_token();
}

}  // namespace
}  // namespace reprise

int main(int count, char** arguments) try {
  using namespace reprise;
  ensure(count >= 2, "the first argument is a model");
  log::start();
  HubSettings settings = HubSettings::from_environment();
  settings.retry_backoff = {};
  const FetchHooks hooks{check_config, check_gguf, stop_on_input(), count == 2};
  std::cout << fetch_model(arguments[1], settings, hooks).path.string() << '\n';
} catch (const reprise::Error& error) {
  std::cerr << "error [" << error.code() << "] " << error.what() << '\n';
  return 1;
}
