#include "schema/codec/call_wire.hpp"

#include <capnp/any.h>

#include <algorithm>
#include <utility>

#include "schema/codec/explanation_wire.hpp"

namespace reprise::wire {
namespace {

ToolCall read_tool_call(Chat::ToolCall::Reader in) {
  return {copy(in.getId()), copy(in.getName()), copy(in.getArguments())};
}

void write_tool_call(Chat::ToolCall::Builder out, const ToolCall& call) {
  out.setId(text(call.id));
  out.setName(text(call.name));
  out.setArguments(text(call.arguments));
}

Attachment read_attachment(Chat::Attachment::Reader in) {
  return {in.getAt(), copy(in.getPart())};
}

void write_attachment(Chat::Attachment::Builder out, const Attachment& attachment) {
  out.setAt(attachment.at);
  out.setPart(text(attachment.part));
}

reprise::Forwarding read_forwarding(Forwarding::Reader in) {
  return {.adapter = copy(in.getAdapter()),
          .is_passthrough = in.getIsVerbatim(),
          .streams = in.getStreams(),
          .has_slot_id = in.getNamesASlot(),
          .fields = in.hasFields() ? std::optional(copy(in.getFields())) : std::nullopt,
          .trace = {view(in.getTraceparent()), view(in.getTracestate())}};
}

void write_forwarding(Forwarding::Builder out, const reprise::Forwarding& forwarding) {
  out.setAdapter(text(forwarding.adapter));
  out.setIsVerbatim(forwarding.is_passthrough);
  out.setStreams(forwarding.streams);
  out.setNamesASlot(forwarding.has_slot_id);
  if (forwarding.fields) out.setFields(text(*forwarding.fields));
  out.setTraceparent(text(forwarding.trace.parent()));
  out.setTracestate(text(forwarding.trace.state()));
}

reprise::PromptShape read_prompt_shape(Footprint::Reader in) {
  return {in.getTokens(), in.getPreviousTokens(), in.getSharedTokens(),
          read_list(in.getMarks(), std::identity())};
}

void write_prompt_shape(Footprint::Builder out, const reprise::PromptShape& prompt_shape) {
  out.setTokens(prompt_shape.tokens);
  out.setPreviousTokens(prompt_shape.previous_tokens);
  out.setSharedTokens(prompt_shape.shared_tokens);
  out.setMarks(list(prompt_shape.prefix_hashes));
}

ChatMessage read_message(Chat::Message::Reader in) {
  return {.role = read_enum(in.getRole(), Role::tool),
          .content = copy(in.getContent()),
          .name = copy(in.getName()),
          .reasoning = copy(in.getReasoning()),
          .tool_call_id = copy(in.getToolCallId()),
          .tool_calls = read_list(in.getToolCalls(), read_tool_call),
          .attachments = read_list(in.getAttachments(), read_attachment)};
}

void write_message(Chat::Message::Builder out, const ChatMessage& message) {
  out.setRole(static_cast<Chat::Role>(message.role));
  out.setContent(text(message.content));
  out.setName(text(message.name));
  out.setReasoning(text(message.reasoning));
  out.setToolCallId(text(message.tool_call_id));
  write_list(out.initToolCalls(message.tool_calls.size()), message.tool_calls, write_tool_call);
  write_list(out.initAttachments(message.attachments.size()), message.attachments, write_attachment);
}

Prompt read_prompt(Submit::Prompt::Reader in) {
  if (in.isText()) return copy(in.getText());
  if (in.isTokens()) return read(in.getTokens());
  const Chat::Reader chat = in.getChat();
  return reprise::Chat{.messages = read_list(chat.getMessages(), read_message),
                       .tools = copy(chat.getTools()),
                       .variables = copy(chat.getVariables()),
                       .add_generation_prompt = chat.getAddGenerationPrompt(),
                       .continue_final_message = chat.getContinueFinalMessage()};
}

void write_prompt(Submit::Prompt::Builder out, const Prompt& prompt) {
  if (const auto* bare = std::get_if<std::string>(&prompt)) return out.setText(text(*bare));
  if (const auto* tokens = std::get_if<Tokens>(&prompt)) return out.setTokens(list(*tokens));
  const auto& chat = std::get<reprise::Chat>(prompt);
  Chat::Builder chat_out = out.initChat();
  write_list(chat_out.initMessages(chat.messages.size()), chat.messages, write_message);
  chat_out.setTools(text(chat.tools));
  chat_out.setVariables(text(chat.variables));
  chat_out.setAddGenerationPrompt(chat.add_generation_prompt);
  chat_out.setContinueFinalMessage(chat.continue_final_message);
}

reprise::TextGrammar read_text_grammar(TextGrammar::Reader in) {
  return {read_enum(in.getSyntax(), reprise::TextGrammar::Syntax::lark), copy(in.getDefinition())};
}

void write_text_grammar(TextGrammar::Builder out, const reprise::TextGrammar& grammar) {
  out.setSyntax(static_cast<TextGrammar::Syntax>(grammar.syntax));
  out.setDefinition(text(grammar.definition));
}

reprise::ToolGrammar read_tool_grammar(ToolGrammar::Reader in) {
  return {copy(in.getTool()), read_text_grammar(in.getInput())};
}

void write_tool_grammar(ToolGrammar::Builder out, const reprise::ToolGrammar& grammar) {
  out.setTool(text(grammar.tool));
  write_text_grammar(out.initInput(), grammar.input);
}

TokenLogprob read_logprob(TokenReport::Odds::Reader in) {
  return {std::string(view(in.getBytes())), in.getLogprob()};
}

void write_logprob(TokenReport::Odds::Builder out, const TokenLogprob& logprob) {
  out.setBytes(binary(logprob.bytes));
  out.setLogprob(logprob.logprob);
}

}  // namespace

Tokens read(capnp::List<uint32_t>::Reader in) {
  const capnp::AnyList::Reader any = in;
  if (any.getElementSize() != capnp::ElementSize::FOUR_BYTES) return read_list(in, std::identity());
  const auto* first = reinterpret_cast<const Token*>(any.getRawBytes().begin());
  return {first, first + in.size()};
}

reprise::Sampling read(Sampling::Reader in) {
  const auto read_bias = [](TokenValue::Reader bias) { return LogitBias{bias.getToken(), bias.getValue()}; };
  return {.logit_bias = read_list(in.getLogitBias(), read_bias),
          .repetition_penalty = in.getRepetitionPenalty(),
          .frequency_penalty = in.getFrequencyPenalty(),
          .presence_penalty = in.getPresencePenalty(),
          .temperature = in.getTemperature(),
          .top_k = in.getTopK(),
          .top_p = in.getTopP(),
          .min_p = in.getMinP(),
          .seed = in.getSeed(),
          .top_logprobs = in.getLogprobs() ? std::optional(in.getTopLogprobs()) : std::nullopt};
}

void write(Sampling::Builder out, const reprise::Sampling& sampling) {
  write_list(out.initLogitBias(sampling.logit_bias.size()), sampling.logit_bias,
             [](TokenValue::Builder entry, const LogitBias& bias) {
               entry.setToken(bias.token);
               entry.setValue(bias.bias);
             });
  out.setRepetitionPenalty(sampling.repetition_penalty);
  out.setFrequencyPenalty(sampling.frequency_penalty);
  out.setPresencePenalty(sampling.presence_penalty);
  out.setTemperature(sampling.temperature);
  out.setTopK(sampling.top_k);
  out.setTopP(sampling.top_p);
  out.setMinP(sampling.min_p);
  out.setSeed(sampling.seed);
  out.setLogprobs(sampling.top_logprobs.has_value());
  out.setTopLogprobs(sampling.top_logprobs.value_or(0));
}

reprise::Quota read(Quota::Reader in) {
  return {in.getCalls(), in.getTokensPerMinute(), in.getCacheShare()};
}

void write(Quota::Builder out, const reprise::Quota& quota) {
  out.setCalls(quota.calls);
  out.setTokensPerMinute(quota.tokens_per_minute);
  out.setCacheShare(quota.cache_share);
}

Call read(Submit::Reader in) {
  const std::chrono::seconds retention(in.getRetentionS());
  return {.cache_scope = copy(in.getCacheScope()),
          .cache_salt = copy(in.getCacheSalt()),
          .prompt = read_prompt(in.getPrompt()),
          .generation = {.sampling = read(in.getSampling()),
                         .max_tokens = in.getMaxTokens(),
                         .choices = in.getChoices(),
                         .stop = read_list(in.getStop(), copy),
                         .stop_tokens = read(in.getStopTokens()),
                         .ignore_eos = in.getIgnoreEos(),
                         .tool_choice = {read_enum(in.getToolChoice().getMode(),
                                                   reprise::ToolChoice::Mode::required),
                                         copy(in.getToolChoice().getName())},
                         .parallel_tool_calls = in.getParallelToolCalls(),
                         .response_schema = copy(in.getResponseSchema()),
                         .response_grammar = in.hasResponseGrammar()
                                                 ? std::optional(read_text_grammar(in.getResponseGrammar()))
                                                 : std::nullopt,
                         .tool_grammars = read_list(in.getToolGrammars(), read_tool_grammar),
                         .min_tokens = in.getMinTokens()},
          .quota = read(in.getQuota()),
          .class_is_inferred = in.getClassIsGuess(),
          .retention = retention.count() < 0 ? std::nullopt : std::optional(retention),
          .prefetch_to =
              in.getPrefetch().isWorker() ? std::optional(copy(in.getPrefetch().getWorker())) : std::nullopt,
          .forwarding = read_forwarding(in.getForwarding()),
          .wants_prefix_hashes = in.getWantsMarks()};
}

void write(Submit::Builder out, CallId id, const Call& call) {
  const Generation& generation = call.generation;
  out.setCall(std::to_underlying(id));
  out.setCacheScope(text(call.cache_scope));
  out.setCacheSalt(text(call.cache_salt));
  write_prompt(out.initPrompt(), call.prompt);
  write(out.initSampling(), generation.sampling);
  out.setMaxTokens(generation.max_tokens);
  out.setChoices(generation.choices);
  write_texts(out.initStop(generation.stop.size()), generation.stop);
  out.setStopTokens(list(generation.stop_tokens));
  out.setIgnoreEos(generation.ignore_eos);
  out.getToolChoice().setMode(static_cast<ToolChoice::Mode>(generation.tool_choice.mode));
  out.getToolChoice().setName(text(generation.tool_choice.name));
  out.setParallelToolCalls(generation.parallel_tool_calls);
  out.setResponseSchema(text(generation.response_schema));
  if (generation.response_grammar)
    write_text_grammar(out.initResponseGrammar(), *generation.response_grammar);
  write_list(out.initToolGrammars(generation.tool_grammars.size()), generation.tool_grammars,
             write_tool_grammar);
  out.setMinTokens(generation.min_tokens);
  write(out.initQuota(), call.quota);
  out.setClassIsGuess(call.class_is_inferred);
  write_forwarding(out.initForwarding(), call.forwarding);
  out.setWantsMarks(call.wants_prefix_hashes);
  if (call.prefetch_to) out.getPrefetch().setWorker(text(*call.prefetch_to));
  if (call.retention)
    out.setRetentionS(static_cast<int32_t>(std::clamp<int64_t>(call.retention->count(), 0, INT32_MAX)));
}

reprise::Delta read(Delta::Reader in) {
  const auto read_report = [](TokenReport::Reader report) {
    return reprise::TokenReport{read_logprob(report.getChosen()), read_list(report.getTop(), read_logprob)};
  };
  const auto read_piece = [](Delta::ToolCall::Reader piece) {
    return ToolCallDelta{piece.getIndex(), copy(piece.getName()), copy(piece.getArguments()),
                         copy(piece.getEngineId())};
  };
  return {.choice = in.getChoice(),
          .reasoning = copy(in.getReasoning()),
          .text = copy(in.getText()),
          .tool_calls = read_list(in.getToolCalls(), read_piece),
          .logprobs = read_list(in.getLogprobs(), read_report),
          .finish = read_enum(in.getFinish(), reprise::Finish::filtered),
          .stop_string = copy(in.getStopString()),
          .prompt_tokens = in.getPromptTokens(),
          .cached_tokens = in.getCachedTokens(),
          .passthrough_bytes = std::string(view(in.getVerbatim())),
          .is_context_full = in.getIsContextFull(),
          .held_bytes = in.getHeldBytes()};
}

void write(Delta::Builder out, CallId id, const reprise::Delta& delta) {
  out.setCall(std::to_underlying(id));
  out.setFinish(static_cast<Finish>(delta.finish));
  if (!delta.passthrough_bytes.empty()) return out.setVerbatim(binary(delta.passthrough_bytes));
  out.setChoice(delta.choice);
  out.setReasoning(text(delta.reasoning));
  out.setText(text(delta.text));
  write_list(out.initToolCalls(delta.tool_calls.size()), delta.tool_calls,
             [](Delta::ToolCall::Builder entry, const ToolCallDelta& piece) {
               entry.setIndex(piece.index);
               entry.setName(text(piece.name));
               entry.setArguments(text(piece.arguments));
               entry.setEngineId(text(piece.engine_id));
             });
  write_list(out.initLogprobs(delta.logprobs.size()), delta.logprobs,
             [](TokenReport::Builder entry, const reprise::TokenReport& report) {
               write_logprob(entry.initChosen(), report.chosen);
               write_list(entry.initTop(report.top.size()), report.top, write_logprob);
             });
  out.setStopString(text(delta.stop_string));
  out.setPromptTokens(delta.prompt_tokens);
  out.setCachedTokens(delta.cached_tokens);
  out.setIsContextFull(delta.is_context_full);
  out.setHeldBytes(delta.held_bytes);
}

reprise::Usage read(Usage::Reader in) {
  return {.prompt_tokens = in.getPromptTokens(),
          .cached_tokens = in.getCachedTokens(),
          .cached_by_tier = read_by_tier<uint32_t>(in.getCachedByTier()),
          .completion_tokens = in.getCompletionTokens(),
          .reasoning_tokens = in.getReasoningTokens(),
          .tokenized_bytes = in.getTokenizedBytes(),
          .hashed_blocks = in.getHashedBlocks(),
          .worker = copy(in.getWorker()),
          .miss = in.hasMiss() ? std::optional(read(in.getMiss())) : std::nullopt,
          .route = read(in.getRoute()),
          .timing = read(in.getTiming()),
          .device_s = in.getDeviceS(),
          .prompt_shape = read_prompt_shape(in.getFootprint()),
          .written_tokens = read_count(in.getWrittenTokens())};
}

void write(Usage::Builder out, const reprise::Usage& usage) {
  out.setPromptTokens(usage.prompt_tokens);
  out.setCachedTokens(usage.cached_tokens);
  out.setCachedByTier(list(usage.cached_by_tier));
  out.setCompletionTokens(usage.completion_tokens);
  out.setReasoningTokens(usage.reasoning_tokens);
  out.setTokenizedBytes(usage.tokenized_bytes);
  out.setHashedBlocks(usage.hashed_blocks);
  out.setWorker(text(usage.worker));
  if (usage.miss) write(out.initMiss(), *usage.miss);
  write(out.initRoute(), usage.route);
  write(out.initTiming(), usage.timing);
  out.setDeviceS(usage.device_s);
  write_prompt_shape(out.initFootprint(), usage.prompt_shape);
  if (usage.written_tokens) out.setWrittenTokens(*usage.written_tokens);
}

}  // namespace reprise::wire
