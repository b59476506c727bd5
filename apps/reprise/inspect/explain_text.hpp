#pragma once

#include "schema/util/json.hpp"

/// Prints the JSON of `reprise explain` as text.
namespace reprise {

void print_reply(const Json& reply);
void print_task(const Json& task);
void print_tasks(const Json& listing);
void print_comparison(const Json& comparison);

}  // namespace reprise
