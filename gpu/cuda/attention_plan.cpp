#include "gpu/cuda/attention_plan.hpp"

#include <algorithm>
#include <queue>
#include <ranges>
#include <utility>

#include "schema/error.hpp"

namespace reprise::cuda {
namespace {

/// A shorter piece would cost more to start and to merge than it saves.
constexpr uint32_t min_piece_tokens = 128;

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

/// A range of the positions of the task with this index.
struct Piece {
  uint32_t task = 0;
  uint32_t begin = 0;
  uint32_t end = 0;

  uint32_t tokens() const { return end - begin; }
  bool operator<(const Piece& other) const { return tokens() < other.tokens(); }
};

/// The GPU starts the next block on whichever slot comes free. This plays that through with the longest work
/// first, and cuts a piece where its slot has had an equal share, so that all the slots finish together. A
/// cut fills its slot, so there are at most `slots` of them.
///
/// Tasks of one sequence are mostly cut at the same place, and so go on reading the same KV from the L2
/// cache.
std::vector<Piece> fill_slots(std::span<const AttentionTask> tasks, uint32_t tile_tokens, uint32_t slots) {
  std::priority_queue<Piece> waiting;
  uint64_t total_tokens = 0;
  for (uint32_t index = 0; index < tasks.size(); ++index) {
    waiting.push({index, 0, tasks[index].end});
    total_tokens += tasks[index].end;
  }
  const uint64_t share = (total_tokens + slots - 1) / slots;
  std::priority_queue busy_until(std::greater{}, std::vector<uint64_t>(slots));

  std::vector<Piece> started;
  while (!waiting.empty()) {
    Piece piece = waiting.top();
    waiting.pop();
    const uint64_t start = busy_until.top();
    busy_until.pop();
    const auto room = static_cast<uint32_t>(std::min<uint64_t>(share - start, piece.tokens()));
    const uint32_t cut = piece.begin + round_up(std::max(room, min_piece_tokens), tile_tokens);
    if (cut + min_piece_tokens <= piece.end) waiting.push({piece.task, cut, std::exchange(piece.end, cut)});
    busy_until.push(start + piece.tokens());
    started.push_back(piece);
  }
  return started;
}

/// Replaces the tasks by their pieces, and adds the merges and the partial results of those that were cut.
void split(std::vector<AttentionTask>& tasks, TileShape shape, uint32_t slots,
           std::vector<AttentionMerge>& merges, uint32_t& partials) {
  const std::vector<Piece> pieces = fill_slots(tasks, shape.tokens, slots);
  std::vector<uint32_t> piece_counts(tasks.size());
  for (const Piece& piece : pieces) ++piece_counts[piece.task];
  for (auto&& [task, count] : std::views::zip(tasks, piece_counts)) {
    if (count == 1) continue;
    task.first_partial = partials;
    for (uint32_t query = 0; query < task.queries; ++query)
      merges.push_back({task.first_output + query, partials + query, task.queries, count});
    partials += count * task.queries;
  }

  std::vector<AttentionTask> split_tasks;
  for (const Piece& piece : pieces) {
    AttentionTask& whole = tasks[piece.task];
    AttentionTask& part = split_tasks.emplace_back(whole);
    part.begin = piece.begin;
    part.end = piece.end;
    if (whole.first_partial != none) whole.first_partial += whole.queries;
  }
  tasks = std::move(split_tasks);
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
  ensure(partials <= max_partials(), "a plan's partial results fit their buffer");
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

uint32_t AttentionPlanner::max_partials() const {
  // Each slot makes at most one cut, and a cut at most two pieces that need a merge.
  return 2 * (decode_slots_ * TileShape(Tiling::decode, heads_.padded_size()).queries() +
              prefill_slots_ * TileShape(Tiling::prefill, heads_.padded_size()).queries());
}

}  // namespace reprise::cuda
