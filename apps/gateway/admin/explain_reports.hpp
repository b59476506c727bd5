#pragma once

#include <string>
#include <string_view>

#include "apps/gateway/usage/usage_log.hpp"

namespace reprise {

/// The JSON bodies of the routes under `/reprise/`, which `reprise explain` reads. An unknown id or name
/// throws an `Error`, and another tenant's record throws the same one.
std::string explain_call(const UsageLog& usage_log, uint64_t tenant, std::string_view name);
std::string explain_task(const UsageLog& usage_log, uint64_t tenant, std::string_view name);
std::string explain_tasks(const UsageLog& usage_log, uint64_t tenant);

}  // namespace reprise
