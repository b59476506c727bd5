#include "schema/codec/upstream_wire.hpp"

namespace reprise::wire {
namespace {

std::vector<std::string> read_names(capnp::List<capnp::Text>::Reader in) {
  return read_list(in, [](auto name) { return std::string(view(name)); });
}

void write_names(capnp::List<capnp::Text>::Builder out, const std::vector<std::string>& names) {
  for (unsigned index = 0; index < out.size(); ++index) out.set(index, text(names[index]));
}

}  // namespace

reprise::ForwardedRequest read(Errand::Reader in) {
  return {.is_chat = in.getIsChat(),
          .fields = std::string(view(in.getFields())),
          .adapter = std::string(view(in.getAdapter())),
          .streams = in.getStreams(),
          .is_exact = in.getIsExact(),
          .is_salted = in.getIsSalted(),
          .names_a_slot = in.getNamesASlot(),
          .context_tokens = in.getContextTokens(),
          .needs_max_tokens = in.getNeedsMaxTokens(),
          .trace = {view(in.getTraceparent()), view(in.getTracestate())},
          .counts_overflow = in.getCountsOverflow()};
}

void write(Errand::Builder out, const reprise::ForwardedRequest& errand) {
  out.setIsChat(errand.is_chat);
  out.setFields(text(errand.fields));
  out.setAdapter(text(errand.adapter));
  out.setStreams(errand.streams);
  out.setIsExact(errand.is_exact);
  out.setIsSalted(errand.is_salted);
  out.setNamesASlot(errand.names_a_slot);
  out.setContextTokens(errand.context_tokens);
  out.setNeedsMaxTokens(errand.needs_max_tokens);
  out.setTraceparent(text(errand.trace.parent()));
  out.setTracestate(text(errand.trace.state()));
  out.setCountsOverflow(errand.counts_overflow);
}

reprise::UpstreamResult read(Receipt::Reader in) {
  return {.worker = std::string(view(in.getWorker())),
          .closing = std::string(view(in.getClosing())),
          .usage = {in.getPromptTokens(), in.getCompletionTokens(), in.getReasoningTokens(),
                    read_count(in.getCachedTokens()), read_count(in.getWrittenTokens())},
          .predicted_tokens = read_by_tier<uint32_t>(in.getPredictedTokens()),
          .engine_block_tokens = in.getEngineBlockTokens(),
          .device_s = in.getDeviceS(),
          .context_tokens = in.getContextTokens(),
          .lacks_finish_reason = in.getLacksFinishReason()};
}

void write(Receipt::Builder out, const reprise::UpstreamResult& receipt) {
  out.setWorker(text(receipt.worker));
  out.setClosing(binary(receipt.closing));
  out.setPromptTokens(receipt.usage.prompt_tokens);
  out.setCompletionTokens(receipt.usage.completion_tokens);
  out.setReasoningTokens(receipt.usage.reasoning_tokens);
  if (receipt.usage.cached_tokens) out.setCachedTokens(*receipt.usage.cached_tokens);
  out.setPredictedTokens(list(receipt.predicted_tokens));
  out.setEngineBlockTokens(receipt.engine_block_tokens);
  out.setDeviceS(receipt.device_s);
  if (receipt.usage.written_tokens) out.setWrittenTokens(*receipt.usage.written_tokens);
  out.setContextTokens(receipt.context_tokens);
  out.setLacksFinishReason(receipt.lacks_finish_reason);
}

UpstreamTraits read(TraitsEvent::Reader in) {
  return {.context_tokens = in.getContextTokens(),
          .tokenizer = std::string(view(in.getTokenizer())),
          .adapters = read_names(in.getAdapters()),
          .features = {in.getTakesLateSystem(), in.getTakesImages(), in.getTakesNamedTool(),
                       std::string(view(in.getBudgetField()))}};
}

void write(TraitsEvent::Builder out, const UpstreamTraits& traits) {
  out.setContextTokens(traits.context_tokens);
  out.setTokenizer(text(traits.tokenizer));
  write_names(out.initAdapters(traits.adapters.size()), traits.adapters);
  out.setTakesLateSystem(traits.features.takes_late_system);
  out.setTakesImages(traits.features.takes_images);
  out.setTakesNamedTool(traits.features.takes_named_tool);
  out.setBudgetField(text(traits.features.budget_field));
}

std::vector<ListedUpstream> read(RosterEvent::Reader in) {
  return read_list(in.getUpstreams(), [](RosterEvent::Upstream::Reader upstream) {
    return ListedUpstream{std::string(view(upstream.getUrl())), read_names(upstream.getModels()),
                          upstream.getIsServing()};
  });
}

void write(RosterEvent::Builder out, const std::vector<ListedUpstream>& upstreams) {
  write_list(out.initUpstreams(upstreams.size()), upstreams,
             [](RosterEvent::Upstream::Builder entry, const ListedUpstream& upstream) {
               entry.setUrl(text(upstream.url));
               write_names(entry.initModels(upstream.models.size()), upstream.models);
               entry.setIsServing(upstream.is_serving);
             });
}

}  // namespace reprise::wire
