#pragma once

#include "schema/util/json.hpp"

namespace reprise {

/// Returns JSON that says how long a prefix two requests of any API share, and why they diverge. Tokens are
/// counted only with a `model`, which may be downloaded. Throws an `Error` that names the file at fault.
std::string compare_bodies(const std::filesystem::path& earlier, const std::filesystem::path& later,
                           const std::string& model);

/// These print the JSON of `reprise explain` as text.
void print_reply(const Json& reply);
void print_task(const Json& task);
void print_tasks(const Json& listing);
void print_comparison(const Json& comparison);

}  // namespace reprise
