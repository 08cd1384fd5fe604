#include "core/reconciler/job_index.h"

#include <limits>
#include <ranges>
#include <set>

#include "core/state/job_state.h"

namespace trimtab::core {
namespace {

// A bucket is the same everywhere, but a local path means the same only within a namespace.
std::vector<std::string> checkpointPlacesOf(const api::TrainingJob& job) {
  std::set<std::string> places;
  for (const auto& needs : job.spec.variants()) {
    const std::string& place = needs->checkpointPlace;
    if (!place.empty()) places.insert(place.starts_with('/') ? "/" + job.meta.ns + place : place);
  }
  return {places.begin(), places.end()};
}

// A job has a turn of its own only once it has been ranked and has joined a queue.
Time turnOnArrival(const api::TrainingJob& job, Duration maxOvertaking) {
  return std::min(job.deadline().value_or(kNever), job.meta.created + maxOvertaking);
}

// Returns the jobs that have this place, in their order of arrival.
auto usersOf(const auto& byCheckpoint, std::string_view place) {
  return std::ranges::subrange(byCheckpoint.lower_bound({place, 0}),
                               byCheckpoint.upper_bound({place, std::numeric_limits<std::uint64_t>::max()})) |
         std::views::values;
}

void setMember(JobIndex::Group& group, JobEntry& entry, bool isMember) {
  if (isMember) {
    group.insert(&entry);
  } else {
    group.erase(&entry);
  }
}

}  // namespace

JobEntry* JobIndex::find(const std::string& uid) {
  const auto found = entries_.find(uid);
  return found == entries_.end() ? nullptr : &found->second;
}

const JobEntry* JobIndex::find(const std::string& uid) const {
  const auto found = entries_.find(uid);
  return found == entries_.end() ? nullptr : &found->second;
}

JobEntry& JobIndex::add(const std::string& uid) {
  auto& [key, entry] = *entries_.try_emplace(uid).first;
  entry.precedence.uid = key;
  entry.serial = ++arrivals_;
  return entry;
}

void JobIndex::remove(JobEntry& entry) {
  listCheckpoints(entry, {});
  listPromise(entry, false);
  setWants(entry, std::nullopt);
  turnover_ += waiting_.erase(entry.precedence);
  unscreened_.erase(entry.precedence);
  active_.erase(&entry);
  arriving_.erase(&entry);
  queue_.remove(entry);
  entries_.erase(entries_.find(entry.job().meta.uid));
}

std::vector<JobEntry*> JobIndex::unfinished() const {
  std::vector all(active_.begin(), active_.end());
  for (const auto& [precedence, entry] : waiting_) all.push_back(entry);
  return all;
}

void JobIndex::reindex(JobEntry& entry, int priority, bool specChanged) {
  const api::JobStatus& status = entry.job().status;
  listPromise(entry, status.reservation || inState<state::Starting>(status) || !entry.quotaInDoubt.empty());
  const bool wasUnfinished = entry.precedence.waits || active_.contains(&entry);
  setPrecedence(entry, priority);
  const bool isActive = !status.finished() && !entry.precedence.waits;
  setMember(active_, entry, isActive);
  setMember(arriving_, entry, isActive && (seeksNodes(status) || !status.live()->runningTime));
  if (status.finished()) {
    if (wasUnfinished) listCheckpoints(entry, {});
  } else if (!wasUnfinished || specChanged) {
    listCheckpoints(entry, checkpointPlacesOf(entry.job()));
  }
}

// It is part of the job's key in the queue and in the line, so the job must leave both while it changes.
void JobIndex::setPrecedence(JobEntry& entry, int priority) {
  const api::TrainingJob& job = entry.job();
  const auto& queued = job.status.queued;
  const Precedence next{holdsNothing(job.status), -std::int64_t{priority},
                        queued && queued->turn ? *queued->turn : turnOnArrival(job, maxOvertaking_),
                        entry.precedence.uid};
  if (next == entry.precedence) return;
  if (next.waits != entry.precedence.waits) ++turnover_;
  const Time dueAt = entry.dueAt;
  queue_.remove(entry);
  waiting_.erase(entry.precedence);
  unscreened_.erase(entry.precedence);
  entry.precedence = next;
  queue_.add(entry, dueAt);
  listIfUnscreened(entry);
  if (!next.waits) return;
  waiting_.emplace(next, &entry);
  entry.sample.reset();
}

void JobIndex::setWants(JobEntry& entry, Boxed<Wants> wants) {
  if (entry.wants) wantedSizes_.remove(*entry.wants);
  entry.wants = std::move(wants);
  if (entry.wants) wantedSizes_.add(*entry.wants);
  listIfUnscreened(entry);
}

void JobIndex::listIfUnscreened(JobEntry& entry) {
  if (entry.precedence.waits && (!entry.wants || entry.wants->more)) {
    unscreened_.emplace(entry.precedence, &entry);
  } else {
    unscreened_.erase(entry.precedence);
  }
}

std::vector<JobEntry*> JobIndex::takeUnscreened() {
  std::vector<JobEntry*> taken;
  for (const auto& [precedence, entry] : unscreened_) taken.push_back(entry);
  std::erase_if(unscreened_, [](const auto& each) { return !each.second->wants; });
  return taken;
}

const JobIndex::Group& JobIndex::promisedQuotaIn(const std::string& ns) const {
  static const Group kNone;
  const auto found = promisedByNamespace_.find(ns);
  return found == promisedByNamespace_.end() ? kNone : found->second;
}

std::string JobIndex::sharesCheckpointWith(const JobEntry& entry) const {
  if (!entry.hasSharedPlace) return "";
  for (const std::string& place : entry.checkpointPlaces) {
    for (const JobEntry* other : usersOf(byCheckpoint_, place)) {
      if (other == &entry) continue;
      const api::Meta& meta = other->job().meta;
      return meta.ns == entry.job().meta.ns ? "job " + meta.name : "a job in another namespace";
    }
  }
  return "";
}

// The first job on a path is told of the second, and all the others of the first. A job needs a step only
// when the one that it is told of changes.
void JobIndex::listCheckpoints(JobEntry& entry, std::vector<std::string> places) {
  auto& listed = entry.checkpointPlaces;
  if (listed == places) return;
  for (const std::string& place : listed) {
    const bool wasNamed = usersOf(byCheckpoint_, place).front() == &entry;
    byCheckpoint_.erase({place, entry.serial});
    for (JobEntry* other : usersOf(byCheckpoint_, place)) {
      queue_.add(*other);
      if (!wasNamed) break;
    }
  }
  listed = std::move(places);
  for (const std::string& place : listed) {
    if (const auto users = usersOf(byCheckpoint_, place); !users.empty()) {
      entry.hasSharedPlace = users.front()->hasSharedPlace = true;
      if (++users.begin() == users.end()) queue_.add(*users.front());
    }
    byCheckpoint_.try_emplace({place, entry.serial}, &entry);
  }
}

void JobIndex::listPromise(JobEntry& entry, bool promised) {
  const std::string& ns = entry.job().meta.ns;
  if (promised) {
    promisedByNamespace_[ns].insert(&entry);
  } else if (const auto group = promisedByNamespace_.find(ns); group != promisedByNamespace_.end()) {
    group->second.erase(&entry);
    if (group->second.empty()) promisedByNamespace_.erase(group);
  }
}

}  // namespace trimtab::core
