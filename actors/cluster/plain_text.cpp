#include "actors/cluster/plain_text.hpp"

#include <fmt/format.h>

#include "schema/error.hpp"
#include "schema/file.hpp"

namespace reprise {

std::string plain_text(std::string_view bytes, const std::filesystem::path& file) {
  // The mark alone does not tell, since a secret may be random bytes.
  if ((bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) && bytes.contains('\0'))
    throw Error::invalid(fmt::format("{}:1: the file is UTF-16; save it as UTF-8", file.string()));
  bytes = without_byte_order_mark(bytes);

  std::string text;
  text.reserve(bytes.size());
  for (const char letter : bytes) {
    if (letter == '\n' && text.ends_with('\r')) text.pop_back();
    text += letter;
  }
  return text;
}

}  // namespace reprise
