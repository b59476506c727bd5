#include "schema/job_wire.hpp"

#include <utility>

#include "schema/codec/explanation_wire.hpp"

namespace reprise::wire {
namespace {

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

reprise::BlockRange read_range(BlockRange::Reader in) {
  return {in.getFirst(), in.getBlocks(), read_list(in.getPeers(), reader),
          in.isPooled() ? std::optional(read_enum(in.getPooled(), reprise::Tier::disk)) : std::nullopt,
          in.getCheckpoint()};
}

void write_range(BlockRange::Builder out, const reprise::BlockRange& range) {
  out.setFirst(range.first);
  out.setBlocks(range.blocks);
  write_list(out.initPeers(range.peers.size()), range.peers, writer);
  if (range.pooled) out.setPooled(static_cast<Tier>(*range.pooled));
  out.setCheckpoint(range.checkpoint);
}

reprise::CheckpointPlan read_checkpoints(CheckpointPlan::Reader in) {
  return {read(in.getWanted()), in.getAtReplyEnd(), read(in.getSuperseded())};
}

void write_checkpoints(CheckpointPlan::Builder out, const reprise::CheckpointPlan& plan) {
  out.setWanted(list(plan.wanted));
  out.setAtReplyEnd(plan.at_reply_end);
  out.setSuperseded(list(plan.superseded));
}

std::shared_ptr<const reprise::Grammar> read_grammar(Grammar::Reader in) {
  const auto read_node = [](Grammar::Node::Reader node) {
    return reprise::Grammar::Node{node.getFirstEdge(), node.getDistance(), node.getTakesPlainText()};
  };
  const auto read_edge = [](Grammar::Edge::Reader edge) {
    return reprise::Grammar::Edge{edge.getFirst(), edge.getLast(), edge.getRule(), edge.getTarget()};
  };
  return std::make_shared<const reprise::Grammar>(read_list(in.getNodes(), read_node),
                                                  read_list(in.getEdges(), read_edge), in.getStart(),
                                                  read(in.getMarkers()));
}

void write_grammar(Grammar::Builder out, const reprise::Grammar& grammar) {
  write_list(out.initNodes(grammar.nodes.size()), grammar.nodes,
             [](Grammar::Node::Builder entry, const reprise::Grammar::Node& node) {
               entry.setFirstEdge(node.first_edge);
               entry.setDistance(node.distance);
               entry.setTakesPlainText(node.takes_plain_text);
             });
  write_list(out.initEdges(grammar.edges.size()), grammar.edges,
             [](Grammar::Edge::Builder entry, const reprise::Grammar::Edge& edge) {
               entry.setFirst(edge.first);
               entry.setLast(edge.last);
               entry.setRule(edge.rule);
               entry.setTarget(edge.target);
             });
  out.setStart(grammar.start);
  out.setMarkers(list(grammar.markers));
}

}  // namespace

reprise::RoutingHints read(Guidance::Reader in) {
  reprise::RoutingHints routing_hints{.flow_service_s = in.getFlowServiceS(),
                                      .ignores_retention = in.getIsGuest(),
                                      .sources = read_list(in.getSources(), read_range),
                                      .route = read(in.getRoute()),
                                      .known_blocks = in.getKnownBlocks()};
  if (in.getCallClass() >= 0) routing_hints.call_class = read_enum(in.getCallClass(), CallClass::batch);
  if (in.hasPrefiller()) {
    const Prefiller::Reader prefiller = in.getPrefiller();
    routing_hints.remote_prefill = {read(prefiller.getWorker()),
                                    read_list(prefiller.getSources(), read_range)};
  }
  return routing_hints;
}

void write(Guidance::Builder out, const reprise::RoutingHints& routing_hints) {
  if (routing_hints.call_class) out.setCallClass(static_cast<int8_t>(*routing_hints.call_class));
  out.setFlowServiceS(routing_hints.flow_service_s);
  out.setIsGuest(routing_hints.ignores_retention);
  write_list(out.initSources(routing_hints.sources.size()), routing_hints.sources, write_range);
  write(out.initRoute(), routing_hints.route);
  out.setKnownBlocks(routing_hints.known_blocks);
  if (const auto& prefiller = routing_hints.remote_prefill) {
    Prefiller::Builder part = out.initPrefiller();
    write(part.initWorker(), prefiller->worker);
    write_list(part.initSources(prefiller->sources.size()), prefiller->sources, write_range);
  }
}

reprise::AttemptId read(AttemptId::Reader in) {
  return {CallId{in.getCall()}, in.getChoice(), in.getAttempt()};
}

void write(AttemptId::Builder out, const reprise::AttemptId& id) {
  out.setCall(std::to_underlying(id.call));
  out.setChoice(id.choice);
  out.setAttempt(id.attempt);
}

Job read(Generate::Reader in) {
  return {.id = read(in.getId()),
          .session = read(in.getSession()),
          .tokens = read(in.getTokens()),
          .prompt_tokens = in.getPromptTokens(),
          .root = read(in.getRoot()),
          .keys = read(in.getKeys()),
          .sampling = read(in.getSampling()),
          .max_tokens = in.getMaxTokens(),
          .credit_tokens = in.getCreditTokens(),
          .stop_tokens = read(in.getStopTokens()),
          .grammar = in.hasGrammar() ? read_grammar(in.getGrammar()) : nullptr,
          .quota = read(in.getQuota()),
          .class_is_inferred = in.getClassIsGuess(),
          .retention = std::chrono::seconds(in.getRetentionS()),
          .routing_hints = read(in.getGuidance()),
          .is_remote_prefill = in.getIsDelegated(),
          .text_digest = in.getTextDigest(),
          .checkpoints = read_checkpoints(in.getCheckpoints()),
          .min_tokens = in.getMinTokens()};
}

Job read(Prefetch::Reader in) {
  return {.keys = read(in.getKeys()),
          .quota = read(in.getQuota()),
          .retention = std::chrono::seconds(in.getRetentionS()),
          .routing_hints = read(in.getGuidance()),
          .is_prefetch = true};
}

void write(Generate::Builder out, const Job& job) {
  write(out.initId(), job.id);
  write(out.initSession(), job.session);
  out.setTokens(list(job.tokens));
  out.setPromptTokens(job.prompt_tokens);
  write(out.initRoot(), job.root);
  write(out.initKeys(job.keys.size()), job.keys);
  write(out.initSampling(), job.sampling);
  out.setMaxTokens(job.max_tokens);
  out.setCreditTokens(job.credit_tokens);
  out.setStopTokens(list(job.stop_tokens));
  if (job.grammar) write_grammar(out.initGrammar(), *job.grammar);
  write(out.initQuota(), job.quota);
  out.setClassIsGuess(job.class_is_inferred);
  out.setRetentionS(static_cast<uint32_t>(job.retention.count()));
  out.setIsDelegated(job.is_remote_prefill);
  out.setTextDigest(job.text_digest);
  write_checkpoints(out.initCheckpoints(), job.checkpoints);
  out.setMinTokens(job.min_tokens);
}

reprise::FirstTokenInfo read(Prelude::Reader in) {
  return {.route = read(in.getRoute()),
          .queue_s = in.getQueueS(),
          .fetch_s = in.getFetchS(),
          .prefill_s = in.getPrefillS(),
          .block_tokens = in.getBlockTokens(),
          .unfetched_tokens = in.getPassedOverTokens(),
          .known_tokens = in.getKnownTokens()};
}

void write(Prelude::Builder out, const reprise::FirstTokenInfo& first_token_info) {
  write(out.initRoute(), first_token_info.route);
  out.setQueueS(first_token_info.queue_s);
  out.setFetchS(first_token_info.fetch_s);
  out.setPrefillS(first_token_info.prefill_s);
  out.setBlockTokens(first_token_info.block_tokens);
  out.setPassedOverTokens(first_token_info.unfetched_tokens);
  out.setKnownTokens(first_token_info.known_tokens);
}

reprise::Progress read(Progress::Reader in) {
  return {.id = read(in.getId()),
          .position = in.getPosition(),
          .tokens = read_list(in.getTokens(), read_sampled),
          .finish = read_enum(in.getFinish(), reprise::Finish::length),
          .cached_tokens = read_by_tier<uint32_t>(in.getCachedTokens()),
          .device_s = in.getDeviceS(),
          .first_token_info = in.hasPrelude() ? std::optional(read(in.getPrelude())) : std::nullopt};
}

void write(Progress::Builder out, const reprise::Progress& progress) {
  write(out.initId(), progress.id);
  out.setPosition(progress.position);
  write_list(out.initTokens(progress.tokens.size()), progress.tokens, write_sampled);
  out.setFinish(static_cast<Finish>(progress.finish));
  out.setCachedTokens(list(progress.cached_tokens));
  out.setDeviceS(progress.device_s);
  if (progress.first_token_info) write(out.initPrelude(), *progress.first_token_info);
}

}  // namespace reprise::wire
