#include "apps/node/secret_file.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/rand.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <vector>

#include "actors/cluster/config/plain_text.hpp"
#include "apps/net/environment.hpp"
#include "schema/error.hpp"
#include "schema/limits.hpp"
#include "schema/util/file.hpp"

namespace reprise {
namespace {

/// No variable but HOME counts, so that a service and a shell find the same file.
std::vector<std::filesystem::path> places_of_user_secret() {
  std::vector<std::filesystem::path> places;
  std::filesystem::path home = environment_variable("HOME");
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing looks up other users
  if (const passwd* user = home.empty() ? getpwuid(geteuid()) : nullptr) home = user->pw_dir;
  if (!home.empty()) places.push_back(home / ".local/state/reprise/secret");
  places.emplace_back(fmt::format("/tmp/reprise-{}/secret", geteuid()));
  return places;
}

/// Whether it is the user's own, and no other user has any of the `forbidden` permissions.
bool is_private(const std::filesystem::path& path, mode_t forbidden) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && status.st_uid == geteuid() && (status.st_mode & forbidden) == 0;
}

/// Creates the secret atomically: of several processes that try at once, one succeeds and none sees a partial
/// file.
void try_to_create(const std::filesystem::path& file) {
  std::error_code ignored;
  std::filesystem::create_directories(file.parent_path().parent_path(), ignored);
  mkdir(file.parent_path().c_str(), S_IRWXU);
  if (!is_private(file.parent_path(), S_IWOTH)) return;

  std::array<unsigned char, 32> bytes{};
  ensure(RAND_bytes(bytes.data(), bytes.size()) == 1, "OpenSSL gives random bytes");
  const std::string text = fmt::format("{:02x}\n", fmt::join(bytes, ""));
  std::string temporary = file.string() + ".XXXXXX";
  const int descriptor = mkstemp(temporary.data());
  if (descriptor < 0) return;
  const bool is_whole =
      write(descriptor, text.data(), text.size()) == std::ssize(text) && fsync(descriptor) == 0;
  close(descriptor);
  if (is_whole) std::filesystem::create_hard_link(temporary, file, ignored);
  std::filesystem::remove(temporary, ignored);
}

}  // namespace

std::string read_user_secret() {
  const std::vector<std::filesystem::path> places = places_of_user_secret();
  const auto is_present = [](const std::filesystem::path& file) {
    return is_private(file.parent_path(), S_IWOTH) && access(file.c_str(), F_OK) == 0;
  };
  for (const std::filesystem::path& file : places) {
    if (std::ranges::none_of(places, is_present)) try_to_create(file);
  }
  const auto file = std::ranges::find_if(places, is_present);
  if (file == places.end()) {
    throw Error::invalid(
        fmt::format("cannot keep a secret in {}; make that folder this user's own, or name a secret_file",
                    places.front().parent_path().string()));
  }
  if (!is_private(*file, S_IRWXG | S_IRWXO))
    throw Error::invalid(fmt::format(
        "other users may have read the secret {}; delete it, and a new one is made", file->string()));
  return read_secret_file(*file);
}

std::string read_secret_file(const std::filesystem::path& file) {
  constexpr std::string_view fix = "make one with: (umask 077; head -c 32 /dev/urandom | base64 > FILE)";
  constexpr const char* white_space = " \t\r\n";
  std::string secret;
  try {
    secret = read_file(file);
  } catch (const Error& error) {
    throw Error::invalid(fmt::format("{}; {}", error.what(), fix));
  }
  secret = plain_text(secret);
  secret.erase(secret.find_last_not_of(white_space) + 1).erase(0, secret.find_first_not_of(white_space));
  if (secret.size() < limits::shortest_secret_bytes) {
    throw Error::invalid(fmt::format("the secret in {} is shorter than {} bytes; {}", file.string(),
                                     limits::shortest_secret_bytes, fix));
  }
  return secret;
}

}  // namespace reprise
