#include "tests/invariants/truth.h"

#include <algorithm>

#include "base/text.h"
#include "tests/invariants/scenario.h"

namespace trimtab::invariants {
namespace {

template <class Items, class Test>
auto* findIn(Items& items, Test test) {
  const auto found = std::ranges::find_if(items, test);
  return found == items.end() ? nullptr : &*found;
}

std::string holdingsOf(const api::JobStatus& status) {
  std::string text = "has";
  if (const api::Attempt* live = status.live())
    text += (live->end ? " a stopping attempt on " : " an attempt on ") + join(live->nodeNames, ", ");
  if (const auto& next = status.reservation)
    text += " a reservation in " + next->placement.pool + " " + join(next->nodeNames, ", ");
  return text == "has" ? "has nothing" : text;
}

}  // namespace

void Pod::exitBy(Time time, int code) {
  if (process != Process::Running || exitAt != kNever) return;
  exitAt = time;
  exitCode = code;
}

Machine* Truth::machine(const std::string& name) {
  return findIn(machines, [&](const Machine& each) { return each.name == name; });
}

const Machine* Truth::machine(const std::string& name) const {
  return findIn(machines, [&](const Machine& each) { return each.name == name; });
}

Pod* Truth::pod(const std::string& name) {
  return findIn(pods, [&](const Pod& each) { return each.view.name == name; });
}

Gang* Truth::gang(const std::string& job, int attempt) {
  return findIn(gangs, [&](const Gang& each) { return each.attempt.number == attempt && each.job == job; });
}

int Truth::freeChips(const Machine& host) const {
  int free = pools.at(host.pool).facts.chipsPerNode;
  for (const Pod& each : pods) free -= !each.view.ended && each.view.node == host.name ? each.chips : 0;
  return free;
}

void Truth::store(api::TrainingJob job) {
  job.meta.resourceVersion = std::to_string(++serial);
  Job& own = jobs[job.meta.uid];
  if (own.stored && heldRate(job.status) > heldRate(own.stored->status))
    own.heldBeforeStored +=
        (heldRate(job.status) - heldRate(own.stored->status)) * (now - job.status.cost.meter.since);
  if (const std::string holdings = holdingsOf(job.status);
      own.stored && holdings != holdingsOf(own.stored->status))
    note(job.meta.name + " " + holdings);
  own.stored = std::make_shared<const api::TrainingJob>(std::move(job));
}

void Truth::store(api::AcceleratorPool pool) {
  pool.meta.resourceVersion = std::to_string(++serial);
  auto& stored = pools[pool.meta.name].stored;
  stored = std::make_shared<const api::AcceleratorPool>(std::move(pool));
}

const std::string& Truth::versionOf(const api::TrainingJob& job) const {
  return jobs.at(job.meta.uid).stored->meta.resourceVersion;
}

const std::string& Truth::versionOf(const api::AcceleratorPool& pool) const {
  return pools.at(pool.meta.name).stored->meta.resourceVersion;
}

bool Truth::quotaAdmits(const std::string& ns, int chips) const {
  return ns != kLimitedNamespace || quotaUsedBy(pods) + chips <= kQuotaChips;
}

HourlyRate heldRate(const api::JobStatus& status) {
  HourlyRate held = status.live() != nullptr ? status.live()->placement.hourly : HourlyRate{};
  if (status.reservation && !status.reservation->nodeNames.empty())
    held += status.reservation->placement.hourly;
  return held;
}

int quotaUsedBy(const std::vector<Pod>& pods) {
  int used = 0;
  for (const Pod& pod : pods) used += pod.ns == kLimitedNamespace && !pod.view.ended ? pod.chips : 0;
  return used;
}

void Truth::note(const std::string& what) {
  history.push_back("tick " + std::to_string((now - kStart) / kTick) + ": " + what);
}

}  // namespace trimtab::invariants
