#pragma once

#include <filesystem>
#include <string>

namespace reprise {

/// JSON that says how much of one request's prompt the next could reuse, and why not more. The bodies may be
/// of any API. With a `model`, which may be downloaded, its template and tokenizer decide; with none, tokens
/// are not counted. Throws an `Error` that names the file at fault.
std::string compare_bodies(const std::filesystem::path& earlier, const std::filesystem::path& later,
                           const std::string& model);

}  // namespace reprise
