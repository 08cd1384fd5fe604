#include "planner/moves.h"

#include <algorithm>

#include <fmt/core.h>

namespace trimtab::planner {
namespace {

// The speed of a chip the job has never run on is a guess, so the saving must be that much clearer.
constexpr double kUntriedChipMargins = 2.5;

std::string cause(const api::TrainingJob& job, const api::Placement& from, const api::Placement& to) {
  if (from.accelerator != to.accelerator) return fmt::format("{} finishes the job for less", to.accelerator);
  if (from.chips == to.chips)
    return to.capacity == from.capacity ? "a cheaper pool has room" : "cheaper capacity is available";
  for (const api::Measurement& each : job.status.measurements) {
    if (each.accelerator == from.accelerator && each.chips == from.chips &&
        leftChipsWaiting(each, job.status.measurements)) {
      return fmt::format("the chips are under-used ({:.0f}% tensor activity)", *each.compute * 100);
    }
  }
  return "another size finishes the job for less";
}

}  // namespace

Move weighMove(const api::TrainingJob& job, const Ranking& ranking, const Candidate& to,
               const Assumptions& assumptions) {
  const Candidate& from = *ranking.staying;
  // Both placements are paid for while the trainer saves.
  const Money total =
      to.cost + (from.bill + to.bill) * (job.spec.checkpoint ? job.spec.checkpoint->saveTime : 0s);
  const bool tried = to.placement.accelerator == from.placement.accelerator ||
                     std::ranges::count(job.status.measurements, to.placement.accelerator,
                                        &api::Measurement::accelerator) > 0;
  const Money needed = from.cost * (assumptions.margin * (tried ? 1 : kUntriedChipMargins));

  Move move{.to = to, .saving = from.cost - total};
  const std::string figures =
      fmt::format("finishing on {} costs {} with the move, against {} on {}", describe(to.placement),
                  formatMoney(total), formatMoney(from.cost), describe(from.placement));
  if (from.obstacle != Obstacle::None) {
    move.worthwhile = true;
    move.reason = fmt::format("the spec no longer allows this placement ({}): {}", from.rejected, figures);
  } else if (move.saving > needed) {
    move.worthwhile = true;
    move.reason = fmt::format("{}: {}, saving {}", cause(job, from.placement, to.placement), figures,
                              formatMoney(move.saving));
  } else {
    move.reason =
        fmt::format("no move repays itself: {}, and a move must save {}", figures, formatMoney(needed));
  }
  return move;
}

std::optional<Move> bestMove(const api::TrainingJob& job, const Ranking& ranking,
                             const Assumptions& assumptions) {
  std::optional<Move> best;
  for (const Candidate& to : ranking.candidates) {
    if (to.obstacle != Obstacle::None || to.placement.sameAs(ranking.staying->placement)) continue;
    Move move = weighMove(job, ranking, to, assumptions);
    if (!best || std::tie(move.worthwhile, move.saving) > std::tie(best->worthwhile, best->saving))
      best = std::move(move);
  }
  return best;
}

}  // namespace trimtab::planner
