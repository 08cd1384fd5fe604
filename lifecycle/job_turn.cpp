#include "lifecycle/job_turn.h"

#include "base/text.h"

namespace trimtab::lifecycle {
namespace {

constexpr std::size_t kLongestMessage = 1000;

}  // namespace

JobTurn::JobTurn(api::TrainingJob start, const JobObservation& observation, const Tuning& settings,
                 Time instant)
    : job(std::move(start)), seen(observation), tuning(settings), now(instant) {}

const PoolSight* JobTurn::pool(const std::string& name) const {
  const auto found =
      std::ranges::find_if(seen.pools, [&](const PoolSight& each) { return each.book->pool().name == name; });
  return found == seen.pools.end() ? nullptr : &*found;
}

std::vector<PodView> JobTurn::podsOf(const api::Attempt& attempt) const {
  std::vector<PodView> pods = seen.pods;
  std::erase_if(pods, [&](const PodView& pod) { return pod.attempt != attempt.number; });
  return pods;
}

planner::Room JobTurn::roomIn(const PoolSight& sight, const api::Placement& placement) const {
  using planner::Obstacle;
  const auto barred = [room = sight.book->roomFor(job.meta.uid, placement)](Obstacle obstacle,
                                                                            const std::string& why) {
    return planner::Room{room.newNodes, room.shared, std::max(obstacle, room.obstacle),
                         why.empty() ? room.why : why};
  };
  if (!sight.book->pool().spec.namespaceSelector.matches(seen.namespaceLabels)) {
    return barred(Obstacle::Unfit, "the pool's namespaceSelector does not admit namespace " + job.meta.space);
  }
  if (const auto avoided = std::ranges::find(status.avoid, placement.pool, &api::AvoidedPool::pool);
      avoided != status.avoid.end()) {
    return barred(avoided->refused ? Obstacle::PodRefused : Obstacle::Unavailable, avoided->message);
  }
  // The nodes that a move frees could not be removed, so it would save nothing.
  if (sight.cloudDown && status.live() != nullptr)
    return barred(Obstacle::Unavailable, sight.book->shortage());
  return barred(Obstacle::None, "");
}

planner::Ranking JobTurn::rank(const api::TrainingJob& variant) const {
  std::vector<planner::Offer> offers;
  for (const PoolSight& sight : seen.pools) {
    offers.push_back({&sight.book->pool(),
                      [this, &sight](const api::Placement& placement) { return roomIn(sight, placement); }});
  }
  return planner::rank(variant, offers, tuning.assumptions);
}

void JobTurn::tell(std::string reason, std::string message) {
  decision.events.push_back({false, std::move(reason), std::move(message)});
}

void JobTurn::warn(std::string reason, std::string message) {
  decision.events.push_back({true, std::move(reason), std::move(message)});
}

bool JobTurn::setCondition(const char* type, bool holds, std::string reason, std::string message) {
  return api::setCondition(status.conditions,
                           {type, holds, std::move(reason), shorten(std::move(message), kLongestMessage), now,
                            job.meta.generation});
}

void JobTurn::avoid(const std::string& poolName, bool refused, const std::string& message) {
  std::erase_if(status.avoid, [&](const api::AvoidedPool& each) { return each.pool == poolName; });
  status.avoid.push_back(
      {poolName, now + tuning.stockoutBackoff, refused, shorten(message, kLongestMessage)});
  decision.wakeBy(status.avoid.back().until);
}

void JobTurn::stopAttempt(api::AttemptEnd end, std::string message) {
  api::Attempt& attempt = *status.live();
  attempt.end = end;
  attempt.stopTime = now;
  attempt.message = shorten(std::move(message), kLongestMessage);
}

}  // namespace trimtab::lifecycle
