#pragma once

#include "apps/gateway/api/api_request.hpp"
#include "apps/gateway/api/request_fields.hpp"

namespace reprise {

// Each completes a request whose one call has the fields that all the APIs share.

void read_chat_request(const Json& body, ApiRequest& request);
void read_completions_request(const Json& body, ApiRequest& request);
void read_responses_request(const Json& body, const ReadOptions& options, ApiRequest& request);
void read_messages_request(const Json& body, const ReadOptions& options, ApiRequest& request);

/// What Chat Completions has in common with Completions.
void read_completion_options(const Json& body, ApiRequest& request);

/// The `prompt` of Completions, which may hold several.
std::vector<Prompt> read_prompts(const Json& prompt);

}  // namespace reprise
