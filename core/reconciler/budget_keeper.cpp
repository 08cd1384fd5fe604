#include "core/reconciler/budget_keeper.h"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "core/scheduler/shared_budgets.h"

namespace trimtab::core {
namespace {

// A status is looked at no more often than this, however many of its jobs change.
constexpr Duration kLookPause = 1s;
constexpr Duration kRetryPause = 5s;

// A budget can hold jobs back without being reached: by its hourly cap, or by having too little left for a
// start.
void noteWaitingJobs(api::TrainingBudget& budget, const ClusterCache& cluster) {
  const std::string name = budget.meta.ns + "/" + budget.meta.name;
  const auto waiting = std::ranges::count_if(cluster.jobs().unfinished(), [&](const JobEntry* entry) {
    return waitsForBudget(entry->job().status, name);
  });
  api::Condition& reached = *std::ranges::find(budget.status.conditions, "Reached", &api::Condition::type);
  if (waiting > 0 && !api::conditionHolds(budget.status.conditions, "Reached")) {
    reached.reason = "JobsWaiting";
    reached.message = "another job would pass a limit, and trimtab explain JOB says which";
  }
  if (reached.reason != "WithinLimit") reached.message += fmt::format(". Jobs that wait for it: {}", waiting);
}

}  // namespace

void BudgetKeeper::apply(Changed<api::TrainingBudget> change) {
  const api::Meta meta = change.object.meta;
  const bool clusterWide = meta.ns == options_.ownNamespace;
  if (!clusterWide && !options_.serves(meta.ns)) return;
  if (const auto known = budgets_.find(meta.uid); change.deleted) {
    edited_ = budgets_.erase(meta.uid) > 0 || edited_;
  } else if (known == budgets_.end()) {
    budgets_.emplace(meta.uid, Entry{BudgetAccount(std::move(change.object), clusterWide)});
    edited_ = true;
  } else if (known->second.account.replace(std::move(change.object))) {
    known->second.lookAt = known->second.figuresAt = {};
    edited_ = true;
  }
  if (edited_) cluster_.changes().note(Staleness::Stale);
}

void BudgetKeeper::apply(Listed<api::TrainingBudget> list) {
  const auto isGone = [&](const auto& each) {
    return std::ranges::none_of(
        list.objects, [&](const api::TrainingBudget& other) { return other.meta.uid == each.first; });
  };
  if (std::erase_if(budgets_, isGone) > 0) {
    edited_ = true;
    cluster_.changes().note(Staleness::Stale);
  }
  for (api::TrainingBudget& budget : list.objects) apply(Changed<api::TrainingBudget>{std::move(budget)});
}

void BudgetKeeper::restore(const std::map<std::string, api::BudgetCursor>& cursors, Time at) {
  for (auto& [uid, entry] : budgets_) {
    // Its kind of period may have been edited since.
    if (const auto cursor = cursors.find(uid);
        cursor != cursors.end() && cursor->second.periodStart == entry.account.periodStartAt(at))
      entry.account.open(cursor->second, at);
  }
}

std::map<std::string, api::BudgetCursor> BudgetKeeper::cursorsAt(Time now) const {
  std::map<std::string, api::BudgetCursor> cursors;
  for (const auto& [uid, entry] : budgets_) {
    if (!entry.account.needsOpening()) cursors[uid] = entry.account.cursorAt(now);
  }
  return cursors;
}

bool BudgetKeeper::openNew(Time now) {
  if (!std::exchange(edited_, false)) return false;
  for (auto& [uid, entry] : budgets_) {
    BudgetAccount& account = entry.account;
    if (!account.needsOpening()) continue;
    const Time start = account.periodStartAt(now);
    const bool total = account.budget().spec.period == api::Period::Total;
    Money spent;
    for (const auto& [jobUid, each] : cluster_.jobs().all()) {
      const api::TrainingJob& job = each.job();
      if (account.covers(job, cluster_.listers().labelsOf(job.meta.ns)))
        spent += job.status.cost.meter.at(now) - (total ? Money{} : spentBy(job, start));
    }
    account.open({start, spent}, now);
  }
  for (JobEntry* job : cluster_.jobs().unfinished()) cluster_.jobs().queue().add(*job);
  return true;
}

void BudgetKeeper::wakeJobsOf(const BudgetAccount& account, bool onlyWaiting) {
  // The Waker spaces out the steps of a long queue.
  if (onlyWaiting && cluster_.jobs().waiting().size() > options_.tuning.shortQueue) {
    cluster_.changes().released = true;
    return cluster_.changes().note(Staleness::Stale);
  }
  for (JobEntry* entry : cluster_.jobs().unfinished()) {
    const api::TrainingJob& job = entry->job();
    const bool mayBeRefused = !needsAccount(job.status) &&
                              (job.status.phase == api::Phase::Suspended || account.budget().spec.maxHourly);
    if ((!onlyWaiting || mayBeRefused) && account.covers(job, cluster_.listers().labelsOf(job.meta.ns)))
      cluster_.jobs().queue().add(*entry);
  }
}

bool BudgetKeeper::update(Time now) {
  bool any = false;
  for (auto& [uid, entry] : budgets_) {
    const bool first = !std::exchange(entry.upToDate, true);
    if (first) entry.account.recallStatus(now);
    const bool changed = entry.account.update(now) || first;
    if (std::exchange(entry.hasRoomAgain, false) || changed) wakeJobsOf(entry.account, !changed);
    if (changed) entry.lookAt = {};
    any = any || changed;
  }
  return any;
}

Time BudgetKeeper::nextUpdate() const {
  Time next = kNever;
  for (const auto& [uid, entry] : budgets_) {
    if (!entry.account.needsOpening())
      next = std::min(next, entry.hasRoomAgain || !entry.upToDate ? Time{} : entry.account.nextUpdate());
  }
  return next;
}

std::vector<std::string> BudgetKeeper::covering(const api::TrainingJob& job) const {
  std::vector<std::string> uids;
  if (budgets_.empty()) return uids;
  const Labels namespaceLabels = cluster_.listers().labelsOf(job.meta.ns);
  for (const auto& [uid, entry] : budgets_) {
    if (!entry.account.needsOpening() && entry.account.covers(job, namespaceLabels)) uids.push_back(uid);
  }
  return uids;
}

void BudgetKeeper::shift(const std::vector<std::string>& uids, const BudgetLoad& before,
                         const BudgetLoad& after, Money correction, Time now) {
  for (const std::string& uid : uids) {
    const auto found = budgets_.find(uid);
    if (found == budgets_.end()) continue;
    Entry& entry = found->second;
    entry.account.shift(before, after, correction, now);
    const bool binds = entry.account.budget().spec.action != api::BudgetAction::Warn;
    entry.hasRoomAgain = entry.hasRoomAgain || (binds && after.promised < before.promised);
    entry.lookAt = std::min(entry.lookAt, now + kLookPause);
    if (after.rate != before.rate) entry.figuresAt = {};
  }
}

// Jobs that cannot save come first, then higher priorities, and then older jobs.
HourlyRate BudgetKeeper::rateAheadOf(const api::TrainingJob& job, const BudgetAccount& account) const {
  const auto standing = [&](const api::TrainingJob& each) {
    return std::tuple(each.spec.checkpoint.has_value(),
                      -static_cast<long>(cluster_.listers().priorityOf(each)), each.meta.created,
                      std::string_view(each.meta.uid));
  };
  HourlyRate rate;
  for (const JobEntry* entry : cluster_.jobs().active()) {
    const api::TrainingJob& other = entry->job();
    const api::Attempt* live = other.status.live();
    if (live != nullptr && !live->end && standing(other) < standing(job) &&
        account.covers(other, cluster_.listers().labelsOf(other.meta.ns)))
      rate += live->placement.hourly;
  }
  return rate;
}

std::vector<BudgetView> BudgetKeeper::viewsFor(const api::TrainingJob& job, const JobAccount* account,
                                               Time now) const {
  std::vector<BudgetView> views;
  for (const std::string& uid : covering(job)) {
    const bool counted = account != nullptr && std::ranges::count(account->cursor().budgets, uid) > 0;
    auto view = budgets_.at(uid).account.viewFor(counted ? account->load() : BudgetLoad{}, now);
    if (!view) continue;
    const api::Attempt* live = job.status.live();
    if (view->suspends && live != nullptr && !live->end && job.spec.checkpoint && view->maxHourly &&
        view->othersHourly + live->placement.hourly > *view->maxHourly)
      view->aheadHourly = rateAheadOf(job, budgets_.at(uid).account);
    views.push_back(std::move(*view));
  }
  return views;
}

std::vector<BudgetWrite> BudgetKeeper::takeWrites(Time now) {
  std::vector<BudgetWrite> writes;
  for (auto& [uid, entry] : budgets_) {
    if (entry.writing || now < entry.lookAt || !entry.isReady()) continue;
    entry.lookAt = now + options_.tuning.statusInterval;
    BudgetWrite write{entry.account.budget()};
    const api::BudgetStatus stored = std::exchange(write.budget.status, entry.account.statusAt(now));
    noteWaitingJobs(write.budget, cluster_);
    const api::BudgetStatus& status = write.budget.status;
    if (status == stored || (status.conditions == stored.conditions && now < entry.figuresAt)) continue;
    const api::Condition& reached = *api::findCondition(status.conditions, "Reached");
    const api::Condition* earlier = api::findCondition(stored.conditions, "Reached");
    if (reached.reason != "WithinLimit" && (earlier == nullptr || earlier->reason != reached.reason))
      write.notice = Notice{true, reached.reason, "Budget state: " + reached.message};
    entry.writing = true;
    entry.figuresAt = entry.lookAt;
    writes.push_back(std::move(write));
  }
  return writes;
}

void BudgetKeeper::completeWrite(const std::string& uid, bool stored, Time now) {
  const auto found = budgets_.find(uid);
  if (found == budgets_.end()) return;
  Entry& entry = found->second;
  entry.writing = false;
  // The watch needs a moment to show what was written.
  entry.lookAt = stored ? std::max(entry.lookAt, now + kLookPause) : now + kRetryPause;
  if (!stored) entry.figuresAt = {};
}

Time BudgetKeeper::nextWrite() const {
  Time next = kNever;
  for (const auto& [uid, entry] : budgets_) {
    if (!entry.writing && entry.isReady()) next = std::min(next, entry.lookAt);
  }
  return next;
}

std::vector<api::TrainingBudget> BudgetKeeper::all(Time now) const {
  std::vector<api::TrainingBudget> budgets;
  for (const auto& [uid, entry] : budgets_) {
    if (entry.isReady()) budgets.emplace_back(entry.account.budget()).status = entry.account.statusAt(now);
  }
  return budgets;
}

}  // namespace trimtab::core
