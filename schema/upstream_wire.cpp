#include "schema/upstream_wire.hpp"

namespace reprise::wire {

reprise::Errand read(Errand::Reader in) {
  return {.is_chat = in.getIsChat(),
          .fields = std::string(view(in.getFields())),
          .adapter = std::string(view(in.getAdapter())),
          .streams = in.getStreams(),
          .is_exact = in.getIsExact(),
          .is_salted = in.getIsSalted(),
          .names_a_slot = in.getNamesASlot(),
          .context_tokens = in.getContextTokens(),
          .needs_max_tokens = in.getNeedsMaxTokens(),
          .trace = {view(in.getTraceparent()), view(in.getTracestate())}};
}

void write(Errand::Builder out, const reprise::Errand& errand) {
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
}

reprise::Receipt read(Receipt::Reader in) {
  EngineUsage usage{in.getPromptTokens(), in.getCompletionTokens(), in.getReasoningTokens()};
  if (in.getCachedTokens() >= 0) usage.cached_tokens = static_cast<uint32_t>(in.getCachedTokens());
  return {.worker = std::string(view(in.getWorker())),
          .closing = std::string(view(in.getClosing())),
          .usage = usage,
          .predicted_tokens = read_by_tier<uint32_t>(in.getPredictedTokens()),
          .engine_block_tokens = in.getEngineBlockTokens(),
          .device_s = in.getDeviceS()};
}

void write(Receipt::Builder out, const reprise::Receipt& receipt) {
  out.setWorker(text(receipt.worker));
  out.setClosing(binary(receipt.closing));
  out.setPromptTokens(receipt.usage.prompt_tokens);
  out.setCompletionTokens(receipt.usage.completion_tokens);
  out.setReasoningTokens(receipt.usage.reasoning_tokens);
  if (receipt.usage.cached_tokens) out.setCachedTokens(*receipt.usage.cached_tokens);
  out.setPredictedTokens(list(receipt.predicted_tokens));
  out.setEngineBlockTokens(receipt.engine_block_tokens);
  out.setDeviceS(receipt.device_s);
}

UpstreamTraits read(TraitsEvent::Reader in) {
  return {.context_tokens = in.getContextTokens(),
          .tokenizer = std::string(view(in.getTokenizer())),
          .adapters = read_list(in.getAdapters(), [](auto name) { return std::string(view(name)); }),
          .takes_late_system = in.getTakesLateSystem()};
}

void write(TraitsEvent::Builder out, const UpstreamTraits& traits) {
  out.setContextTokens(traits.context_tokens);
  out.setTokenizer(text(traits.tokenizer));
  auto adapters = out.initAdapters(traits.adapters.size());
  for (unsigned index = 0; index < adapters.size(); ++index)
    adapters.set(index, text(traits.adapters[index]));
  out.setTakesLateSystem(traits.takes_late_system);
}

}  // namespace reprise::wire
