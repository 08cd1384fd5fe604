#include "core/reconciler/bookkeeper.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "api/names.h"
#include "base/text.h"

namespace trimtab::core {
namespace {

// A new leader needs a moment to see which attempts ended while nobody watched, and to read its node pools.
constexpr Duration kTimeToLookRound = 500ms;
constexpr Duration kMaxWaitForCloud = 30s;
// A job or a pool that has gone without a trace is charged for no longer than this after it was last seen.
constexpr Duration kMaxGuess = 10min;
// The head is written no more often than this, and less often as it grows.
constexpr Duration kWritePause = 1s;
constexpr Duration kPausePerJob = 5ms;
// This keeps the head within a ConfigMap's limit. After a restart, any other job's status says what it had
// spent.
constexpr std::size_t kMaxJobCursors = 2500;

auto allPodsOf(const ClusterCache& cache) {
  return cache.clusters() |
         std::views::transform([](const auto& each) -> const auto& { return each.second.pods.all(); }) |
         std::views::join;
}

// The pods of a deleted job keep their finalizer, and so their times, until an operator has seen them.
std::map<std::string, Time> endsOfPods(const ClusterCache& cluster) {
  std::map<std::string, Time> ends;
  for (const auto& [key, pod] : allPodsOf(cluster)) {
    const auto end =
        pod.own ? (pod.own->view.exitTime ? pod.own->view.exitTime : pod.own->view.deleteTime) : std::nullopt;
    if (end) ends[pod.own->jobUid] = std::max(ends[pod.own->jobUid], *end);
  }
  return ends;
}

LastUses lastUsesOf(const ClusterCache& cluster) {
  LastUses uses;
  const auto note = [&](const std::string& node, LastUse use) {
    LastUse& last = uses[stableHash(node)];
    if (use.end >= last.end) last = use;
  };
  for (const auto& [uid, entry] : cluster.jobs().all()) {
    for (const api::Attempt& attempt : entry.job().status.attempts) {
      for (const std::string& node : attempt.nodeNames) {
        if (attempt.endTime) note(node, {*attempt.endTime, attempt.end == api::AttemptEnd::Preempted});
      }
    }
  }
  for (const auto& [key, pod] : allPodsOf(cluster)) {
    if (pod.own && !pod.own->jobUid.empty() && !pod.node.empty())
      note(pod.node, {pod.own->view.exitTime ? midSecond(*pod.own->view.exitTime) : kNever,
                      !pod.own->view.disruption.empty()});
  }
  return uses;
}

bool awaitsCloud(const PoolEntry& entry) {
  return entry.pool.traits.resizesNodePool && !entry.cloud && !entry.pool.spec.paused &&
         entry.pool.problem.empty();
}

}  // namespace

void Bookkeeper::open(std::optional<api::LedgerHead> stored, Time now) {
  head_ = stored ? std::move(*stored) : api::LedgerHead{.began = now, .time = now};
  head_.labels = options_.ledgerLabels;
  journal_.emplace(head_);
  cluster_.changes().note(Staleness::Stale);
}

Labels Bookkeeper::labelsOf(const api::Meta& meta) const {
  Labels kept;
  for (const std::string& name : options_.ledgerLabels) {
    std::string value = valueOf(meta.labels, name);
    if (value.empty()) value = valueOf(cluster_.listers().labelsOf(meta.ns), name);
    if (!value.empty()) kept[name] = std::move(value);
  }
  return kept;
}

void Bookkeeper::resume(const Snapshot& snapshot, Time now) {
  resumed_ = true;
  openedAt_ = now;
  catchUpAt_ = now + kTimeToLookRound;
  const Time then = head_.time;
  const Time guessedEnd = then + std::min((now - then) / 2, kMaxGuess);
  budgets_.restore(std::exchange(head_.budgets, {}), then);
  const auto known = budgets_.cursorsAt(then);
  for (auto& [uid, cursor] : std::exchange(head_.jobs, {})) {
    std::erase_if(cursor.budgets, [&](const std::string& budget) { return !known.contains(budget); });
    const JobAccount& account = jobs_.try_emplace(uid, std::move(cursor), then).first->second;
    budgets_.shift(account.cursor().budgets, {}, account.load(), {}, then);
  }
  std::vector<std::string> deleted;
  for (const auto& [uid, account] : jobs_) {
    if (cluster_.jobs().find(uid) == nullptr) deleted.push_back(uid);
  }
  const auto ends = endsOfPods(cluster_);
  for (const std::string& uid : deleted)
    closeJob(uid, ends.contains(uid) ? std::min(ends.at(uid), now) : guessedEnd, now);
  lastUses_ = lastUsesOf(cluster_);
  for (const auto& [uid, entry] : cluster_.jobs().all()) {
    const api::TrainingJob& job = entry.job();
    if (!jobs_.contains(uid) && (needsAccount(job.status) || job.status.cost.meter.since > then))
      jobs_.try_emplace(uid, job, then).first->second.cursor().budgets = budgets_.covering(job);
    if (jobs_.contains(uid)) jobDecided(job, snapshot, now);
  }

  for (auto& [name, cursor] : std::exchange(head_.pools, {}))
    pools_.try_emplace(name, std::move(cursor), then);
  for (const auto& [uid, entry] : cluster_.pools()) {
    pools_.try_emplace(entry.pool.name, api::PoolCursor{},
                       std::clamp(entry.resource().meta.created, std::min(then, now), now));
    behind_.insert(entry.pool.name);
  }
  closeDeletedPools(snapshot, guessedEnd, now);
}

void Bookkeeper::closeDeletedPools(const Snapshot& snapshot, Time end, Time now) {
  std::erase_if(behind_, [&](const std::string& name) { return snapshot.pool(name) == nullptr; });
  for (auto each = pools_.begin(); each != pools_.end();) {
    if (snapshot.pool(each->first) != nullptr) {
      ++each;
      continue;
    }
    // What its jobs have not been charged yet would otherwise pass for idle time.
    for (auto& [uid, job] : jobs_) job.advance(*journal_, end);
    each->second.advance(*journal_, end);
    journal_->enterIdleTime(each->second.cursor());
    each = pools_.erase(each);
    writeSoon(now);
  }
}

void Bookkeeper::noteDeletedJobs(Time now) {
  if (!resumed_) return;
  for (const std::string& uid : cluster_.changes().jobs) {
    if (jobs_.contains(uid) && cluster_.jobs().find(uid) == nullptr) closeJob(uid, now, now);
  }
}

void Bookkeeper::closeJob(const std::string& uid, Time end, Time now) {
  JobAccount account = std::move(jobs_.extract(uid).mapped());
  const BudgetLoad before = account.load();
  const Money implied = account.spentAt(now);
  account.close(*journal_, end);
  budgets_.shift(account.cursor().budgets, before, {}, account.spentAt(now) - implied, now);
  writeSoon(now);
}

void Bookkeeper::observe(const Snapshot& snapshot, Time now) {
  if (!journal_) return;
  if (!resumed_) resume(snapshot, now);
  if (budgets_.openNew(now)) {
    for (auto& [uid, account] : jobs_) follow(cluster_.jobs().find(uid)->job(), account, snapshot, now);
    writeSoon(now);
  }
  // Until the jobs have been looked at, one that ended long ago still seems to be spending.
  if (now >= openedAt_ + kTimeToLookRound && budgets_.update(now)) writeSoon(now);
  observePools(snapshot, now);
}

void Bookkeeper::observePools(const Snapshot& snapshot, Time now) {
  const planner::Assumptions& assumed = options_.tuning.assumptions;
  for (const auto& each : cluster_.pools()) {
    const PoolEntry& entry = each.second;
    const std::string& name = entry.pool.name;
    const bool behind = behind_.contains(name);
    if (!behind && entry.dueAt > now) continue;
    const ClusterState& host = cluster_.in(entry.pool.spec.cluster);
    const PoolSample seen{*snapshot.pool(name), entry.cloud, [&] {
                            return host.listers.scaleUpsFor(options_.ownNamespace + "/" +
                                                            api::stemOf(entry.resource().meta) + "-");
                          }};
    const auto [account, isNew] = pools_.try_emplace(name, api::PoolCursor{}, now);
    if (behind && (now < catchUpAt_ ||
                   ((awaitsCloud(entry) || host.link.isConnecting()) && now < openedAt_ + kMaxWaitForCloud)))
      continue;
    if (!host.link.usable() && !account->second.cursor().key.pool.empty()) {
      // Its VMs are billed as they were last seen.
      behind_.erase(name);
    } else if (behind || isNew) {
      account->second.catchUp(seen, assumed, lastUses_, *journal_, now);
      behind_.erase(name);
      writeSoon(now);
    } else if (account->second.observe(seen, assumed, *journal_, now)) {
      writeSoon(now);
    }
  }
  if (pools_.size() > cluster_.pools().size()) closeDeletedPools(snapshot, now, now);
  if (now >= catchUpAt_) {
    catchUpAt_ = behind_.empty() ? kNever : now + kTimeToLookRound;
    if (behind_.empty()) lastUses_.clear();
    writeSoon(now);
  }
}

void Bookkeeper::describe(const api::TrainingJob& job, JobObservation& seen, Time now) const {
  if (budgets_.empty()) return;
  const auto account = jobs_.find(job.meta.uid);
  seen.budgets = budgets_.viewsFor(job, account != jobs_.end() ? &account->second : nullptr, now);
}

// Returns whether the ledger's head has anything new to say of the job.
bool Bookkeeper::follow(const api::TrainingJob& job, JobAccount& account, const Snapshot& snapshot,
                        Time now) {
  const BudgetLoad before = account.load();
  const Money implied = account.spentAt(now);
  const bool changed =
      account.follow(job, labelsOf(job.meta), snapshot, options_.tuning.assumptions, *journal_, now);
  std::vector<std::string>& budgets = account.cursor().budgets;
  budgets_.shift(budgets, before, account.load(), account.spentAt(now) - implied, now);
  std::vector<std::string> covering = budgets_.covering(job);
  if (covering == budgets) return changed;
  budgets_.shift(budgets, account.load(), {}, {}, now);
  budgets_.shift(covering, {}, account.load(), {}, now);
  budgets = std::move(covering);
  return true;
}

void Bookkeeper::jobDecided(const api::TrainingJob& job, const Snapshot& snapshot, Time now) {
  const bool needed = needsAccount(job.status);
  if (!resumed_ || (!needed && !jobs_.contains(job.meta.uid))) return;
  const auto account = jobs_.try_emplace(job.meta.uid, job, now).first;
  if (follow(job, account->second, snapshot, now) || !needed) writeSoon(now);
  if (!needed) jobs_.erase(account);
}

Time Bookkeeper::nextPass() const {
  return resumed_ ? std::min(catchUpAt_, std::max(openedAt_ + kTimeToLookRound, budgets_.nextUpdate()))
                  : kNever;
}

void Bookkeeper::writeSoon(Time now) {
  if (catchUpAt_ == kNever) writeAt_ = std::min(writeAt_, std::max(now, earliestWrite_));
}

// The totals are never closed as a day is, so they would fill up with namespaces and pools that have gone.
void Bookkeeper::pruneTotals() {
  constexpr std::size_t kManyRows = 1000;
  if (head_.totals.rows().size() < kManyRows) return;
  api::LedgerPage kept;
  for (const auto& [key, amounts] : head_.totals.rows()) {
    const bool hasNamespace =
        key.ns.empty() || key.ns == api::kOtherName || !cluster_.listers().labelsOf(key.ns).empty();
    if (hasNamespace && pools_.contains(key.pool)) kept.restore(key, amounts);
  }
  head_.totals = std::move(kept);
}

std::vector<api::LedgerFile> Bookkeeper::takeWrite(Time now) {
  if (now < nextWrite()) return {};
  bool spends = false;
  for (auto& [uid, account] : jobs_) {
    account.advance(*journal_, now);
    if (account.load().rate == HourlyRate{}) continue;
    spends = true;
    if (head_.jobs.size() < kMaxJobCursors) head_.jobs[uid] = account.cursor();
  }
  for (auto& [name, account] : pools_) {
    account.advance(*journal_, now);
    journal_->enterIdleTime(account.cursor());
    head_.pools[name] = account.cursor();
    spends = spends || account.rate() > HourlyRate{};
  }
  journal_->closeUpTo(now);
  pruneTotals();
  head_.time = std::max(head_.time, now);
  head_.budgets = budgets_.cursorsAt(now);

  std::vector<api::LedgerFile> files;
  writing_ = api::dayOf(head_.time);
  auto days = std::exchange(head_.days, {});
  for (const auto& [day, page] : days) {
    if (day < *writing_) files.push_back(api::fileOf(day, page));
    if (day >= *writing_) head_.days[day] = page;
  }
  files.push_back(api::fileOf(head_));
  head_.days = std::move(days);
  head_.jobs.clear();
  head_.pools.clear();
  earliestWrite_ = now + kWritePause + kPausePerJob * std::ssize(jobs_);
  writeAt_ = spends ? std::max(earliestWrite_, now + options_.tuning.statusInterval) : kNever;
  return files;
}

void Bookkeeper::completeWrite(bool stored, Time now) {
  const api::Day firstKept = *std::exchange(writing_, std::nullopt);
  failedWrites_ = stored ? 0 : failedWrites_ + 1;
  if (stored) {
    head_.days.erase(head_.days.begin(), head_.days.lower_bound(firstKept));
  } else {
    writeAt_ = earliestWrite_ =
        now + doubling(kWritePause, failedWrites_, std::max(kWritePause, options_.tuning.statusInterval));
  }
}

}  // namespace trimtab::core
