#include "apps/gateway/api/reply_memory.hpp"

#include "schema/error.hpp"
#include "schema/limits.hpp"

namespace reprise {
namespace {

size_t memory_bytes_of(const Delta& delta) {
  size_t bytes =
      delta.reasoning.size() + delta.text.size() + delta.passthrough_bytes.size() + delta.held_bytes;
  for (const ToolCallDelta& piece : delta.tool_calls)
    bytes += piece.arguments.size() + (piece.name.empty() ? 0 : sizeof piece);
  // A logprob takes more bytes as JSON than in memory.
  constexpr size_t logprob_bytes = 2 * sizeof(TokenLogprob);
  for (const TokenReport& report : delta.logprobs) bytes += (1 + report.top.size()) * logprob_bytes;
  return bytes;
}

void grow(BodyBudget::Reservation& claim, size_t bytes) {
  if (!claim.grow_to(bytes))
    throw Error::overloaded("the memory for replies in progress is full; try again shortly");
}

/// Counts a piece of a stream in `total` until the socket has taken it.
struct UnwrittenPiece {
  UnwrittenPiece(std::shared_ptr<std::atomic<size_t>> counter, size_t piece_bytes)
      : total(std::move(counter)), bytes(piece_bytes) {
    *total += bytes;
  }
  UnwrittenPiece(const UnwrittenPiece&) = delete;
  UnwrittenPiece& operator=(const UnwrittenPiece&) = delete;
  ~UnwrittenPiece() { *total -= bytes; }

  std::shared_ptr<std::atomic<size_t>> total;
  size_t bytes;
  std::optional<BodyBudget::Reservation> claim;
};

}  // namespace

void ReplyMemory::keep(const Delta& delta) {
  kept_bytes_ += memory_bytes_of(delta);
  if (kept_bytes_ <= limits::http_uncounted_bytes) return;
  if (!kept_) kept_ = std::make_shared<BodyBudget::Reservation>(budget_, tenant_);
  grow(*kept_, kept_bytes_);
}

std::shared_ptr<void> ReplyMemory::hold_piece(size_t bytes) {
  const auto piece = std::make_shared<UnwrittenPiece>(unwritten_bytes_, bytes);
  if (*unwritten_bytes_ > limits::http_uncounted_bytes) grow(piece->claim.emplace(budget_, tenant_), bytes);
  return piece;
}

}  // namespace reprise
