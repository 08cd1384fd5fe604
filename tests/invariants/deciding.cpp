// Steps every pool and job, then runs their batches in any order, as controllers/engine.cpp and its workers
// do.
#include "lifecycle/turns.h"
#include "tests/invariants/operator_model.h"

namespace trimtab::invariants {

Operator::Operator(Truth& truth, Ailments& ailments) : truth_(truth), ailments_(ailments) {
  for (const auto& [name, pool] : truth.pools) {
    pools_[name].tracked.watched(std::make_shared<const api::AcceleratorPool>(pool.stored));
    pools_[name].tracked.catchUp();
  }
}

void Operator::pass() {
  deliverWatches();
  readProfile();
  sights_.clear();
  for (auto& [name, entry] : pools_) {
    sortIntoPool(name, entry);
    writeBook(name);
    sights_.push_back({.book = &*entry.book,
                       .cloudDown = entry.cloud && !entry.cloud->error.empty(),
                       .history = &entry.tracked.resource().status.history});
  }
  for (auto& [name, entry] : pools_) stepPool(name, entry);

  std::vector<lifecycle::Player> players;
  for (auto& each : jobs_) {
    JobEntry& entry = each.second;
    const auto decide = [this, &entry](const std::optional<api::Placement>& allotment) {
      lifecycle::JobObservation seen = observe(entry);
      seen.allotment = allotment;
      return lifecycle::step(entry.tracked.resource(), seen, tuning_, truth_.now);
    };
    players.push_back({.decide = decide, .accept = [this, &entry](lifecycle::JobDecision decision) {
                         accept(entry, std::move(decision));
                       }});
  }
  lifecycle::takeTurns(players, sights_);

  while (!batches_.empty()) {
    std::swap(batches_[truth_.roll(static_cast<int>(batches_.size()))], batches_.back());
    batches_.back()();
    batches_.pop_back();
  }
  for (auto& [name, entry] : pools_) entry.releases.end(entry.lastActions, true);
}

// `store` returns the new resourceVersion, or nothing on a conflict.
template <class Tracked, class Decision, class Store, class Calls>
void Operator::carryOut(Tracked& tracked, Decision decision, Store store, Calls calls) {
  const auto replaced = tracked.decided(std::move(decision.record));
  const bool mustStore = tracked.hasUnstoredChanges() && !decision.tentative &&
                         (decision.urgent || truth_.now >= tracked.storedAt() + tuning_.statusInterval);
  if (!mustStore && decision.actions.empty() && decision.events.empty()) return;
  batches_.push_back([this, &tracked, mustStore, replaced, store, calls, events = std::move(decision.events),
                      actions = std::move(decision.actions)]() mutable {
    if (mustStore) {
      ailments_.fuse.beforeCall();
      const std::optional<std::string> version = store(tracked.resource());
      if (!version) return tracked.notStored(replaced);
      tracked.stored(*version, truth_.now);
    }
    for (const lifecycle::Event& event : events)
      truth_.note(tracked.resource().meta.name + " " + event.reason + ": " + event.message);
    try {
      for (const auto& action : actions) {
        if (!std::visit(calls, action)) break;
      }
    } catch (const Crash&) {
      if (mustStore) ++truth_.tally["crash between storing and acting"];
      throw;
    }
  });
}

void Operator::stepPool(const std::string& name, PoolEntry& entry) {
  std::map<std::string, std::vector<Time>> preemptions;
  for (const auto& [uid, job] : jobs_) lifecycle::notePreemptions(job.tracked.resource().status, preemptions);
  const lifecycle::PoolObservation seen{.book = &*entry.book,
                                        .cloud = entry.cloud,
                                        .placeholders = static_cast<int>(entry.placeholders.size()),
                                        .spentPlaceholders = static_cast<int>(entry.spentPlaceholders.size()),
                                        .preemptions = preemptions[name]};
  const Shown shown{podWatch_.asOf(), nodeWatch_.asOf(), entry.cloud ? entry.cloud->at : Time{}};
  NodePool& pool = truth_.pools.at(name);
  const auto store = [this, &pool](const api::AcceleratorPool& next) {
    judgeStatus(truth_, next);
    pool.stored.status = next.status;
    return std::optional(next.meta.resourceVersion);
  };
  const lifecycle::PoolDecision decision =
      lifecycle::step(entry.tracked.resource(), seen, tuning_, truth_.now);
  const bool releases = entry.releases.begin(decision.actions);
  entry.lastActions = decision.actions;
  carryOut(entry.tracked, decision, store,
           PoolCalls{truth_, ailments_.fuse, pool, shown, entry.placeholders, entry.spentPlaceholders,
                     entry.cloud});
  if (releases || lifecycle::shortageOf(entry.tracked.resource().status, entry.cloud, truth_.now) !=
                      entry.book->shortage())
    writeBook(name);
}

void Operator::accept(JobEntry& entry, lifecycle::JobDecision decision) {
  const auto store = [this, &entry](const api::TrainingJob& next) -> std::optional<std::string> {
    const Job& job = truth_.jobs.at(next.meta.uid);
    if (next.meta.resourceVersion != job.stored->meta.resourceVersion) {
      ++truth_.tally["status conflict"];
      return std::nullopt;
    }
    judgeStatus(truth_, next,
                {.podsAsOf = podWatch_.asOf(), .nodesAsOf = nodeWatch_.asOf(), .reading = entry.reading});
    truth_.store(next);
    return job.stored->meta.resourceVersion;
  };
  const api::TrainingJob& job = entry.tracked.resource();
  const auto before = lifecycle::claimsOf(job);
  carryOut(entry.tracked, std::move(decision), store, JobCalls{truth_, ailments_.fuse, job, entry.podCheck});
  const auto after = lifecycle::claimsOf(job);
  if (after == before) return;
  for (const lifecycle::Claim& claim : after) pools_.at(claim.placement.pool).book->enter(claim);
}

}  // namespace trimtab::invariants
