#include "schema/job_wire.hpp"

#include <utility>

namespace reprise::wire {
namespace {

reprise::BlockKey read_key(BlockKey::Reader in) {
  return {in.getLow(), in.getHigh()};
}

void write_key(BlockKey::Builder out, const reprise::BlockKey& key) {
  out.setLow(key.low);
  out.setHigh(key.high);
}

reprise::SampledToken read_sampled(SampledToken::Reader in) {
  const auto read_top = [](TokenValue::Reader top) { return Logprob{top.getToken(), top.getValue()}; };
  return {in.getToken(), in.getLogprob(), read_list(in.getTop(), read_top)};
}

void write_sampled(SampledToken::Builder out, const reprise::SampledToken& sampled) {
  out.setToken(sampled.token);
  out.setLogprob(sampled.logprob);
  write_list(out.initTop(sampled.top.size()), sampled.top, [](TokenValue::Builder entry, const Logprob& top) {
    entry.setToken(top.token);
    entry.setValue(top.logprob);
  });
}

}  // namespace

reprise::AttemptId read(AttemptId::Reader in) {
  return {CallId{in.getCall()}, in.getChoice(), in.getAttempt()};
}

void write(AttemptId::Builder out, const reprise::AttemptId& id) {
  out.setCall(std::to_underlying(id.call));
  out.setChoice(id.choice);
  out.setAttempt(id.attempt);
}

std::vector<reprise::BlockKey> read(capnp::List<BlockKey>::Reader in) {
  return read_list(in, read_key);
}

void write(capnp::List<BlockKey>::Builder out, std::span<const reprise::BlockKey> keys) {
  write_list(out, keys, write_key);
}

Job read(Generate::Reader in) {
  return {.id = read(in.getId()),
          .session = read(in.getSession()),
          .tokens = read(in.getTokens()),
          .prompt_tokens = in.getPromptTokens(),
          .root = read_key(in.getRoot()),
          .keys = read(in.getKeys()),
          .sampling = read(in.getSampling()),
          .max_tokens = in.getMaxTokens(),
          .credit_tokens = in.getCreditTokens(),
          .stop_tokens = read(in.getStopTokens())};
}

void write(Generate::Builder out, const Job& job) {
  write(out.initId(), job.id);
  write(out.initSession(), job.session);
  out.setTokens(list(job.tokens));
  out.setPromptTokens(job.prompt_tokens);
  write_key(out.initRoot(), job.root);
  write(out.initKeys(job.keys.size()), job.keys);
  write(out.initSampling(), job.sampling);
  out.setMaxTokens(job.max_tokens);
  out.setCreditTokens(job.credit_tokens);
  out.setStopTokens(list(job.stop_tokens));
}

reprise::Progress read(Progress::Reader in) {
  return {.id = read(in.getId()),
          .position = in.getPosition(),
          .tokens = read_list(in.getTokens(), read_sampled),
          .finish = read_enum(in.getFinish(), reprise::Finish::length),
          .cached_tokens = in.getCachedTokens(),
          .peer_tokens = in.getPeerTokens()};
}

void write(Progress::Builder out, const reprise::Progress& progress) {
  write(out.initId(), progress.id);
  out.setPosition(progress.position);
  write_list(out.initTokens(progress.tokens.size()), progress.tokens, write_sampled);
  out.setFinish(static_cast<Finish>(progress.finish));
  out.setCachedTokens(progress.cached_tokens);
  out.setPeerTokens(progress.peer_tokens);
}

Load read(LoadEvent::Reader in) {
  return {.block_tokens = in.getBlockTokens(),
          .pages = in.getPages(),
          .context_tokens = in.getContextTokens(),
          .max_sequences = in.getMaxSequences(),
          .step_tokens = in.getStepTokens(),
          .sequences = in.getSequences(),
          .claimed_pages = in.getClaimedPages(),
          .prefill_tokens = in.getPrefillTokens(),
          .prefill_tokens_per_s = in.getPrefillTokensPerS(),
          .computed_prompt_tokens = in.getComputedPromptTokens(),
          .generated_tokens = in.getGeneratedTokens(),
          .preemptions = in.getPreemptions(),
          .evictions = in.getEvictions()};
}

void write(LoadEvent::Builder out, const Load& load) {
  out.setBlockTokens(load.block_tokens);
  out.setPages(load.pages);
  out.setContextTokens(load.context_tokens);
  out.setMaxSequences(load.max_sequences);
  out.setStepTokens(load.step_tokens);
  out.setSequences(load.sequences);
  out.setClaimedPages(load.claimed_pages);
  out.setPrefillTokens(load.prefill_tokens);
  out.setPrefillTokensPerS(load.prefill_tokens_per_s);
  out.setComputedPromptTokens(load.computed_prompt_tokens);
  out.setGeneratedTokens(load.generated_tokens);
  out.setPreemptions(load.preemptions);
  out.setEvictions(load.evictions);
}

}  // namespace reprise::wire
