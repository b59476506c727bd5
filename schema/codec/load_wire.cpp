#include "schema/job_wire.hpp"

#include <utility>

namespace reprise::wire {
namespace {

reprise::StepCost read_cost(StepCost::Reader in) {
  return {in.getStepS(), in.getTokenS(), in.getPromptAttentionS(), in.getDecodeAttentionS()};
}

void write_cost(StepCost::Builder out, const reprise::StepCost& cost) {
  out.setStepS(cost.step_s);
  out.setTokenS(cost.token_s);
  out.setPromptAttentionS(cost.prompt_attention_s);
  out.setDecodeAttentionS(cost.decode_attention_s);
}

reprise::Backlog::ByClass read_by_class(capnp::List<uint32_t>::Reader in) {
  reprise::Backlog::ByClass counts{};
  for (unsigned index = 0; index < in.size() && index < counts.size(); ++index) counts.at(index) = in[index];
  return counts;
}

}  // namespace

Load read(LoadEvent::Reader in) {
  return {.format = FormatId{in.getFormat()},
          .block_tokens = in.getBlockTokens(),
          .page_bytes = in.getPageBytes(),
          .pages = in.getPages(),
          .host_pages = in.getHostPages(),
          .context_tokens = in.getContextTokens(),
          .max_sequences = in.getMaxSequences(),
          .step_tokens = in.getStepTokens(),
          .is_paused = in.getIsPaused(),
          .role = read_enum(in.getRole(), WorkerRole::decode),
          .sequences = in.getSequences(),
          .waiting_sequences = in.getWaitingSequences(),
          .claimed_pages = in.getClaimedPages(),
          .prefill_tokens = in.getPrefillTokens(),
          .interactive_prefill_tokens = in.getInteractivePrefillTokens(),
          .prefill_s = in.getPrefillS(),
          .decode_s = in.getDecodeS(),
          .cost = read_cost(in.getCost()),
          .fetch_s = read_by_tier<double>(in.getFetchS()),
          .steps = in.getSteps(),
          .computed_prompt_tokens = in.getComputedPromptTokens(),
          .generated_tokens = in.getGeneratedTokens(),
          .preemptions = in.getPreemptions(),
          .evictions = in.getEvictions(),
          .host_evictions = in.getHostEvictions(),
          .fetched_tokens = read_by_tier<uint64_t>(in.getFetchedTokens()),
          .missed_blocks = in.getMissedBlocks(),
          .damaged_blocks = in.getDamagedBlocks(),
          .saved_blocks = in.getSavedBlocks(),
          .shed_blocks = in.getShedBlocks(),
          .guessed_tokens = in.getGuessedTokens(),
          .right_guesses = in.getRightGuesses(),
          .delegated_tokens = in.getDelegatedTokens(),
          .failed_delegations = in.getFailedDelegations(),
          .inherited_blocks = in.getInheritedBlocks(),
          .held_pages = in.getHeldPages(),
          .held_host_pages = in.getHeldHostPages(),
          .is_warming = in.getIsWarming(),
          .is_draining = in.getIsDraining()};
}

void write(LoadEvent::Builder out, const Load& load) {
  out.setFormat(std::to_underlying(load.format));
  out.setBlockTokens(load.block_tokens);
  out.setPageBytes(load.page_bytes);
  out.setPages(load.pages);
  out.setHostPages(load.host_pages);
  out.setContextTokens(load.context_tokens);
  out.setMaxSequences(load.max_sequences);
  out.setStepTokens(load.step_tokens);
  out.setIsPaused(load.is_paused);
  out.setRole(static_cast<LoadEvent::Role>(load.role));
  out.setSequences(load.sequences);
  out.setWaitingSequences(load.waiting_sequences);
  out.setClaimedPages(load.claimed_pages);
  out.setPrefillTokens(load.prefill_tokens);
  out.setInteractivePrefillTokens(load.interactive_prefill_tokens);
  out.setPrefillS(load.prefill_s);
  out.setDecodeS(load.decode_s);
  write_cost(out.initCost(), load.cost);
  out.setFetchS(list(load.fetch_s));
  out.setSteps(load.steps);
  out.setComputedPromptTokens(load.computed_prompt_tokens);
  out.setGeneratedTokens(load.generated_tokens);
  out.setPreemptions(load.preemptions);
  out.setEvictions(load.evictions);
  out.setHostEvictions(load.host_evictions);
  out.setFetchedTokens(list(load.fetched_tokens));
  out.setMissedBlocks(load.missed_blocks);
  out.setDamagedBlocks(load.damaged_blocks);
  out.setSavedBlocks(load.saved_blocks);
  out.setShedBlocks(load.shed_blocks);
  out.setGuessedTokens(load.guessed_tokens);
  out.setRightGuesses(load.right_guesses);
  out.setDelegatedTokens(load.delegated_tokens);
  out.setFailedDelegations(load.failed_delegations);
  out.setInheritedBlocks(load.inherited_blocks);
  out.setHeldPages(load.held_pages);
  out.setHeldHostPages(load.held_host_pages);
  out.setIsWarming(load.is_warming);
  out.setIsDraining(load.is_draining);
}

reprise::Backlog read(Backlog::Reader in) {
  return {.model = std::string(view(in.getModel())),
          .queued = read_by_class(in.getQueued()),
          .running = read_by_class(in.getRunning()),
          .queued_tokens = in.getQueuedTokens(),
          .active_flows = in.getActiveFlows(),
          .idle_flows = in.getIdleFlows()};
}

void write(Backlog::Builder out, const reprise::Backlog& backlog) {
  out.setModel(text(backlog.model));
  out.setQueued(kj::arrayPtr(backlog.queued.data(), backlog.queued.size()));
  out.setRunning(kj::arrayPtr(backlog.running.data(), backlog.running.size()));
  out.setQueuedTokens(backlog.queued_tokens);
  out.setActiveFlows(backlog.active_flows);
  out.setIdleFlows(backlog.idle_flows);
}

reprise::JobReport read(JobReport::Reader in) {
  return {read(in.getId()), read_enum(in.getStage(), reprise::JobReport::Stage::ended), in.getServiceS(),
          in.getGeneratedTokens()};
}

void write(JobReport::Builder out, const reprise::JobReport& report) {
  write(out.initId(), report.id);
  out.setStage(static_cast<JobReport::Stage>(report.stage));
  out.setServiceS(report.service_s);
  out.setGeneratedTokens(report.generated_tokens);
}

}  // namespace reprise::wire
