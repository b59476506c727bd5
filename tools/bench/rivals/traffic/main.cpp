#include <iostream>
#include <string>
#include <vector>

#include "tools/bench/rivals/traffic/traffic.hpp"

int main(int count, char** arguments) try {
  using namespace reprise::traffic;
  const std::vector<std::string> words(arguments + 1, arguments + count);
  const auto port = [&](size_t index) { return static_cast<uint16_t>(std::stoi(words[index])); };
  if (words.size() >= 3 && words[0] == "mock") {
    std::vector<uint16_t> ports;
    for (size_t index = 2; index < words.size(); ++index) ports.push_back(port(index));
    serve_mock(words[1], ports);
  } else if (words.size() == 3 && (words[0] == "load" || words[0] == "hold")) {
    (words[0] == "load" ? run_script : hold_streams)(port(1), words[2]);
  } else {
    std::cerr << "usage: proxy_traffic mock MODEL PORT... | load PORT SCRIPT | hold PORT SCRIPT\n";
    return 2;
  }
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
