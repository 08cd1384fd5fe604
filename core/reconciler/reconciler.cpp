#include "core/reconciler/reconciler.h"

#include <algorithm>
#include <utility>

#include "api/names.h"
#include "core/lifecycle/job_step.h"
#include "core/reconciler/observations.h"
#include "core/scheduler/schedule.h"
#include "core/state/job_state.h"

namespace trimtab::core {
namespace {

// Each batch in flight holds a copy of its job, and delays any urgent batch behind it. So routine steps wait
// while the first number are in flight, and all steps at the second. Batches for members do not count, or a
// slow member would hold up every job.
constexpr std::size_t kRoutineInFlight = 64;
constexpr std::size_t kMaxInFlight = 256;

// The parts of a pool's status that resolvePool() reads.
auto resolvedParts(const api::PoolStatus& status) {
  return std::tuple(status.zones, status.provisioning, status.billingPrice, status.nodeTemplate,
                    status.problem, status.nodeLifetime);
}

}  // namespace

void Reconciler::apply(Event event, std::string_view cluster) {
  std::visit(
      [&](auto& each) {
        if constexpr (requires { bookkeeper_.budgets().apply(std::move(each)); }) {
          bookkeeper_.budgets().apply(std::move(each));
        } else if constexpr (requires { cluster_.apply(std::move(each)); }) {
          cluster_.apply(std::move(each));
        } else {
          cluster_.apply(cluster_.clusters().find(cluster)->second, std::move(each));
        }
      },
      event);
}

std::vector<Batch> Reconciler::tick(Time now) {
  Changes& changes = cluster_.changes();
  if (now >= std::min(poolsDueAt(), bookkeeper_.nextPass())) changes.note(Staleness::Stale);
  madePass_ = now >= limiter_.nextPassAt(changes.staleness);
  if (madePass_) {
    bookkeeper_.noteDeletedJobs(now);
    updater_.update(now);
    bookkeeper_.observe(updater_.snapshot(), now);
    for (auto& [uid, entry] : cluster_.pools()) stepPool(entry, now);
  }
  if (madePass_ || changes.staleness != Staleness::Stale) {
    updater_.waker().followUp(now);
    reviewJobs(now);
    stepJobs(now);
  }
  collector_.collect(batches_, now);
  return std::exchange(batches_, {});
}

Time Reconciler::nextTick() const {
  const Staleness staleness = cluster_.changes().staleness;
  const Time next = std::min(limiter_.nextPassAt(staleness), collector_.nextDue());
  if (staleness == Staleness::Stale) return next;
  const Time jobs = cluster_.jobs().queue().nextDue();
  const bool hasRoom = roomBelow(jobs == WorkQueue::kAtOnce ? kMaxInFlight : kRoutineInFlight) > 0;
  return std::min(
      {next, poolsDueAt(), bookkeeper_.nextPass(), updater_.waker().nextFollowUp(), hasRoom ? jobs : kNever});
}

void Reconciler::charge(std::chrono::microseconds cost, Time now) {
  if (std::exchange(madePass_, false))
    limiter_.charge(std::chrono::round<std::chrono::microseconds>(cost * (1 - routineShare_)), now);
}

Time Reconciler::poolsDueAt() const {
  Time soonest = kNever;
  for (const auto& [uid, pool] : cluster_.pools()) {
    if (!pool.cache.busy()) soonest = std::min(soonest, std::max(pool.dueAt, pool.cache.retryAt()));
  }
  return soonest;
}

std::size_t Reconciler::roomBelow(std::size_t limit) const {
  return limit - std::min(limit, jobsInFlight_.size());
}

void Reconciler::stepPool(PoolEntry& entry, Time now) {
  if (entry.cache.busy() || now < std::max(entry.dueAt, entry.cache.retryAt())) return;
  const auto resolvedFrom = resolvedParts(entry.resource().status);
  PoolDecision decision = step(
      entry.resource(), observePool(cluster_, entry, *updater_.snapshot().pool(entry.pool.name), options_),
      options_.tuning, now);
  // A refusal is news of one request, and would otherwise start a second back-off when the first ends.
  if (entry.cloud) entry.cloud->refusal.clear();

  std::vector<std::string> changing;
  if (PoolBatch batch; writer_.commit(entry, decision, batch, now)) {
    changing = entry.expectations.beginBatch(batch.actions);
    batch.pool = entry.pool;
    batches_.emplace_back(std::move(batch));
  }
  entry.dueAt = decision.wakeAt;
  if (options_.observer.poolDecided) options_.observer.poolDecided(entry.resource());
  updater_.poolDecided(entry, changing, now);
  if (resolvedParts(entry.resource().status) != resolvedFrom) cluster_.changes().notePoolSet();
}

JobObservation Reconciler::observe(const JobEntry& entry, Time now) const {
  JobObservation seen = observeJob(cluster_, entry);
  logs_.describe(entry.job(), seen, now);
  bookkeeper_.describe(entry.job(), seen, now);
  return seen;
}

// The figures of a job that stays as it is can wait for its next readings.
void Reconciler::reviewJobs(Time now) {
  for (JobEntry* entry : updater_.waker().takeToReview()) {
    const bool atOnce =
        needsStep(entry->job(), observe(*entry, now), updater_.snapshot(), options_.tuning, now);
    cluster_.jobs().queue().add(*entry, atOnce ? now : now + options_.tuning.profileInterval);
  }
}

void Reconciler::stepJobs(Time now) {
  const auto [due, routine] =
      cluster_.jobs().queue().takeDue(now, roomBelow(kMaxInFlight), roomBelow(kRoutineInFlight));
  routineShare_ = static_cast<double>(routine) / static_cast<double>(due.size() + 1);
  std::vector<PendingJob> pending;
  for (JobEntry* entry : due) {
    const auto decide = [this, entry, now](const std::optional<api::Placement>& allotment) {
      JobObservation seen = observe(*entry, now);
      seen.allotment = allotment;
      return step(entry->job(), seen, updater_.snapshot(), options_.tuning, now);
    };
    pending.push_back({decide,
                       [this, entry, now](JobDecision decision) { accept(*entry, std::move(decision), now); },
                       cluster_.listers().priorityOf(entry->job())});
  }
  schedule(pending, updater_.snapshot());
}

void Reconciler::accept(JobEntry& entry, JobDecision decision, Time now) {
  cluster_.doubtReleases(entry, decision.record);
  JobBatch batch;
  const bool hasBatch = writer_.commit(entry, decision, batch, now);
  if (options_.observer.jobDecided) options_.observer.jobDecided(entry.job());
  // An earlier job's decision in this tick may have queued this one again.
  cluster_.jobs().queue().remove(entry);
  cluster_.jobs().queue().add(entry, decision.wakeAt);
  updater_.jobDecided(entry, now);
  cluster_.jobs().setWants(entry, std::move(decision.wants));
  // Only a start has use for these.
  if (inState<state::Running>(entry.job().status)) {
    entry.answers.podCheck.reset();
    entry.answers.launch.reset();
  }
  logs_.jobDecided(entry, now);
  bookkeeper_.jobDecided(entry.job(), updater_.snapshot(), now);
  if (!hasBatch) return;

  if (!batch.actions.empty()) {
    for (const SharedAllocation& allocation : entry.allocations) {
      if (const PoolSnapshot* pool = updater_.snapshot().pool(allocation->placement.pool))
        batch.pools[pool->pool().name] = pool->pool();
    }
    // A reservation that waits in Kueue's queue has no allocation.
    if (const auto& reservation = entry.job().status.reservation) {
      for (const std::string& name : reservation->placement.pools()) {
        if (const PoolSnapshot* pool = updater_.snapshot().pool(name))
          batch.pools.try_emplace(name, pool->pool());
      }
    }
    for (const auto& [name, cluster] : cluster_.clusters()) {
      for (const PodInfo* pod : cluster.pods.ofJob(entry.job().meta))
        batch.pods[pod->own->view.name] = *pod->own;
    }
  }
  if (batch.cluster() == api::kLocalCluster) jobsInFlight_.insert(entry.job().meta.uid);
  batches_.emplace_back(std::move(batch));
}

void Reconciler::complete(const BatchResult& result, Time now) {
  if (collector_.complete(result, now)) return;
  jobsInFlight_.erase(result.uid);
  // The object may have been deleted while its batch ran.
  if (JobEntry* job = cluster_.jobs().find(result.uid); job != nullptr && job->cache.busy())
    return completeJob(*job, result, now);
  if (const auto pool = cluster_.pools().find(result.uid);
      pool != cluster_.pools().end() && pool->second.cache.busy())
    completePool(pool->second, result, now);
}

void Reconciler::completeJob(JobEntry& entry, const BatchResult& result, Time now) {
  if (result.answers.podCheck) entry.answers.podCheck = result.answers.podCheck;
  if (result.answers.requestCheck) entry.answers.requestCheck = result.answers.requestCheck;
  if (result.answers.limit) entry.answers.limit = result.answers.limit;
  if (result.answers.launch) entry.answers.launch = result.answers.launch;
  cluster_.endBatch(entry, result, now);
}

void Reconciler::completePool(PoolEntry& entry, const BatchResult& result, Time now) {
  Changes& changes = cluster_.changes();
  if (result.answers.poolCheck) entry.check = result.answers.poolCheck;
  if (!result.succeeded || !entry.cache.actionsInFlight().empty()) entry.dueAt = {};
  for (const std::string& node :
       entry.expectations.endBatch(entry.cache.actionsInFlight(), result.succeeded, now))
    changes.nodes.insert({entry.pool.spec.cluster, node});
  std::erase_if(entry.cordonedAt,
                [&](const auto& each) { return each.second + options_.tuning.cordonSettle < now; });
  for (const PoolAction& action : entry.cache.actionsInFlight()) {
    // A batch that failed may still have cordoned some of its nodes.
    if (const auto* cordon = std::get_if<CordonNodes>(&action); cordon != nullptr && cordon->cordoned) {
      for (const std::string& node : cordon->names) entry.cordonedAt[node] = now;
    }
    if (const auto* set = std::get_if<SetFinalizer>(&action); set != nullptr && result.succeeded)
      entry.cache.assumeFinalizer(api::kNodesFinalizer, set->present);
    if (const auto* deletion = std::get_if<DeleteRequest>(&action); deletion != nullptr && result.succeeded)
      entry.refusedRequests.erase(deletion->request.name);
  }
  for (const RequestView& refused : result.answers.refusedRequests)
    entry.refusedRequests[refused.name] = refused;
  const auto resolvedFrom = resolvedParts(entry.resource().status);
  entry.cache.endBatch(result.storedVersion, result.succeeded, now);
  if (entry.cache.catchUp() || resolvedParts(entry.resource().status) != resolvedFrom) changes.notePoolSet();
}

}  // namespace trimtab::core
