#include "apps/node/secret_file.hpp"

#include <fmt/format.h>

#include "actors/cluster/plain_text.hpp"
#include "schema/error.hpp"
#include "schema/file.hpp"
#include "schema/limits.hpp"

namespace reprise {

std::string read_secret_file(const std::filesystem::path& file) {
  constexpr std::string_view mend = "make one with: (umask 077; head -c 32 /dev/urandom | base64 > FILE)";
  constexpr const char* white_space = " \t\r\n";
  std::string secret;
  try {
    secret = read_file(file);
  } catch (const Error& error) {
    throw Error::invalid(fmt::format("{}; {}", error.what(), mend));
  }
  secret = plain_text(secret, file);
  secret.erase(secret.find_last_not_of(white_space) + 1).erase(0, secret.find_first_not_of(white_space));
  if (secret.size() < limits::shortest_secret_bytes) {
    throw Error::invalid(fmt::format("the secret in {} is shorter than {} bytes; {}", file.string(),
                                     limits::shortest_secret_bytes, mend));
  }
  return secret;
}

}  // namespace reprise
