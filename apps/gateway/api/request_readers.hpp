#pragma once

#include "apps/gateway/api/api_request.hpp"
#include "apps/gateway/api/request_fields.hpp"

namespace reprise {

// Each reader fills in a request whose one call already has the fields that all APIs share.

void read_chat_request(const Json& body, ApiRequest& request);
void read_completions_request(const Json& body, ApiRequest& request);
void read_responses_request(const Json& body, const ReadOptions& options, ApiRequest& request);
void read_messages_request(const Json& body, const ReadOptions& options, ApiRequest& request);

/// Reads the options that Chat Completions and Completions share.
void read_completion_options(const Json& body, ApiRequest& request);

/// The `prompt` of Completions, which may hold several.
std::vector<Prompt> read_prompts(const Json& prompt);

}  // namespace reprise
