#include "gpu/cuda/attention_plan.hpp"

#include <algorithm>

#include "schema/error.hpp"

namespace reprise::cuda {
namespace {

/// A shorter piece would cost more to start and to merge than it saves.
constexpr uint32_t least_piece_tokens = 128;

uint32_t length_of(const AttentionTask& task) {
  return task.end - task.begin;
}

void add_tasks(const RowRun& run, uint32_t group, TileShape shape, std::vector<AttentionTask>& tasks) {
  for (uint32_t first = 0; first < run.rows * group; first += shape.queries()) {
    const uint32_t queries = std::min(shape.queries(), run.rows * group - first);
    tasks.push_back({.first_query = run.first_row * group + first,
                     .queries = queries,
                     .position = run.position + first / group,
                     .first_output = run.first_output_row * group + first,
                     .first_page = run.first_page,
                     .end = run.position + (first + queries - 1) / group + 1});
  }
}

/// Gives each task as many pieces as its share of the work earns it of the slots. Rounding down keeps the
/// pieces of split tasks within `slots`.
void split(std::vector<AttentionTask>& tasks, TileShape shape, uint32_t slots,
           std::vector<AttentionMerge>& merges, uint32_t& partials) {
  uint64_t total_tokens = 0;
  for (const AttentionTask& task : tasks) total_tokens += task.end;

  std::vector<AttentionTask> pieces;
  for (const AttentionTask& task : tasks) {
    const auto earned = static_cast<uint32_t>(uint64_t{task.end} * slots / total_tokens);
    const uint32_t wanted = std::min(earned, task.end / least_piece_tokens);
    if (wanted < 2) {
      pieces.push_back(task);
      continue;
    }
    const uint32_t piece_tokens = round_up(divide_up(task.end, wanted), shape.tokens);
    for (uint32_t query = 0; query < task.queries; ++query) {
      merges.push_back(
          {task.first_output + query, partials + query, task.queries, divide_up(task.end, piece_tokens)});
    }
    for (uint32_t begin = 0; begin < task.end; begin += piece_tokens) {
      AttentionTask& piece = pieces.emplace_back(task);
      piece.begin = begin;
      piece.end = std::min(begin + piece_tokens, task.end);
      piece.first_partial = partials;
      partials += task.queries;
    }
  }
  std::ranges::sort(pieces, std::greater{}, length_of);
  tasks = std::move(pieces);
}

}  // namespace

AttentionPlanner::AttentionPlanner(Heads heads, uint32_t decode_slots, uint32_t prefill_slots)
    : heads_(heads), decode_slots_(decode_slots), prefill_slots_(prefill_slots) {}

AttentionPlan AttentionPlanner::plan(std::span<const RowRun> runs) const {
  const TileShape decode(Tiling::decode, heads_.padded_size());
  const TileShape prefill(Tiling::prefill, heads_.padded_size());
  AttentionPlan plan;
  for (const RowRun& run : runs) {
    const bool is_short = run.rows == 1 || run.rows * heads_.group() <= decode.queries();
    add_tasks(run, heads_.group(), is_short ? decode : prefill, is_short ? plan.decode : plan.prefill);
  }
  uint32_t partials = 0;
  split(plan.decode, decode, decode_slots_, plan.merges, partials);
  split(plan.prefill, prefill, prefill_slots_, plan.merges, partials);
  ensure(partials <= most_partials(), "a plan's partial results fit their buffer");
  return plan;
}

void AttentionPlanner::pad(AttentionPlan& plan, uint32_t rows) const {
  const uint32_t row_tasks =
      divide_up(heads_.group(), TileShape(Tiling::decode, heads_.padded_size()).queries());
  const uint32_t tasks = rows * row_tasks + decode_slots_;
  const uint32_t merges = rows * heads_.group();
  ensure(plan.prefill.empty() && plan.decode.size() <= tasks && plan.merges.size() <= merges,
         "a plan for single rows fits its graph");
  plan.decode.resize(tasks);
  plan.merges.resize(merges);
}

uint32_t AttentionPlanner::most_partials() const {
  return decode_slots_ * TileShape(Tiling::decode, heads_.padded_size()).queries() +
         prefill_slots_ * TileShape(Tiling::prefill, heads_.padded_size()).queries();
}

}  // namespace reprise::cuda
