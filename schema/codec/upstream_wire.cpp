#include "schema/codec/upstream_wire.hpp"

namespace reprise::wire {
reprise::ForwardedRequest read(Errand::Reader in) {
  return {.is_chat = in.getIsChat(),
          .fields = copy(in.getFields()),
          .adapter = copy(in.getAdapter()),
          .streams = in.getStreams(),
          .is_exact = in.getIsExact(),
          .is_salted = in.getIsSalted(),
          .has_slot_id = in.getNamesASlot(),
          .context_tokens = in.getContextTokens(),
          .needs_max_tokens = in.getNeedsMaxTokens(),
          .trace = {view(in.getTraceparent()), view(in.getTracestate())},
          .count_tokens_on_overflow = in.getCountsOverflow()};
}

void write(Errand::Builder out, const reprise::ForwardedRequest& forwarded) {
  out.setIsChat(forwarded.is_chat);
  out.setFields(text(forwarded.fields));
  out.setAdapter(text(forwarded.adapter));
  out.setStreams(forwarded.streams);
  out.setIsExact(forwarded.is_exact);
  out.setIsSalted(forwarded.is_salted);
  out.setNamesASlot(forwarded.has_slot_id);
  out.setContextTokens(forwarded.context_tokens);
  out.setNeedsMaxTokens(forwarded.needs_max_tokens);
  out.setTraceparent(text(forwarded.trace.parent()));
  out.setTracestate(text(forwarded.trace.state()));
  out.setCountsOverflow(forwarded.count_tokens_on_overflow);
}

reprise::UpstreamResult read(Receipt::Reader in) {
  return {.worker = copy(in.getWorker()),
          .closing = std::string(view(in.getClosing())),
          .usage = {in.getPromptTokens(), in.getCompletionTokens(), in.getReasoningTokens(),
                    read_count(in.getCachedTokens()), read_count(in.getWrittenTokens())},
          .predicted_tokens = read_by_tier<uint32_t>(in.getPredictedTokens()),
          .engine_block_tokens = in.getEngineBlockTokens(),
          .device_s = in.getDeviceS(),
          .context_tokens = in.getContextTokens(),
          .lacks_finish_reason = in.getLacksFinishReason()};
}

void write(Receipt::Builder out, const reprise::UpstreamResult& result) {
  out.setWorker(text(result.worker));
  out.setClosing(binary(result.closing));
  out.setPromptTokens(result.usage.prompt_tokens);
  out.setCompletionTokens(result.usage.completion_tokens);
  out.setReasoningTokens(result.usage.reasoning_tokens);
  if (result.usage.cached_tokens) out.setCachedTokens(*result.usage.cached_tokens);
  out.setPredictedTokens(list(result.predicted_tokens));
  out.setEngineBlockTokens(result.engine_block_tokens);
  out.setDeviceS(result.device_s);
  if (result.usage.written_tokens) out.setWrittenTokens(*result.usage.written_tokens);
  out.setContextTokens(result.context_tokens);
  out.setLacksFinishReason(result.lacks_finish_reason);
}

UpstreamModelInfo read(TraitsEvent::Reader in) {
  return {.context_tokens = in.getContextTokens(),
          .tokenizer = copy(in.getTokenizer()),
          .adapters = read_list(in.getAdapters(), copy),
          .features = {in.getTakesLateSystem(), in.getTakesImages(), in.getTakesNamedTool(),
                       copy(in.getBudgetField())}};
}

void write(TraitsEvent::Builder out, const UpstreamModelInfo& traits) {
  out.setContextTokens(traits.context_tokens);
  out.setTokenizer(text(traits.tokenizer));
  write_texts(out.initAdapters(traits.adapters.size()), traits.adapters);
  out.setTakesLateSystem(traits.features.accepts_later_system_messages);
  out.setTakesImages(traits.features.takes_images);
  out.setTakesNamedTool(traits.features.takes_named_tool);
  out.setBudgetField(text(traits.features.budget_field));
}

std::vector<ListedUpstream> read(RosterEvent::Reader in) {
  return read_list(in.getUpstreams(), [](RosterEvent::Upstream::Reader upstream) {
    return ListedUpstream{copy(upstream.getUrl()), read_list(upstream.getModels(), copy),
                          upstream.getIsServing()};
  });
}

void write(RosterEvent::Builder out, const std::vector<ListedUpstream>& upstreams) {
  write_list(out.initUpstreams(upstreams.size()), upstreams,
             [](RosterEvent::Upstream::Builder entry, const ListedUpstream& upstream) {
               entry.setUrl(text(upstream.url));
               write_texts(entry.initModels(upstream.models.size()), upstream.models);
               entry.setIsServing(upstream.is_serving);
             });
}

}  // namespace reprise::wire
