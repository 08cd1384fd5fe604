#include "core/reconciler/job_index.h"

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
  JobEntry& entry = entries_[uid];
  entry.serial = ++arrivals_;
  return entry;
}

void JobIndex::remove(JobEntry& entry) {
  listCheckpoints(entry, {});
  listPromise(entry, false);
  unfinished_.erase(&entry);
  queue_.remove(entry);
  entries_.erase(entries_.find(entry.job().meta.uid));
}

void JobIndex::reindex(JobEntry& entry, bool specChanged) {
  const api::JobStatus& status = entry.job().status;
  listPromise(entry, status.reservation || inState<state::Starting>(status) || !entry.quotaInDoubt.empty());
  if (status.finished()) {
    if (unfinished_.erase(&entry) > 0) listCheckpoints(entry, {});
  } else if (unfinished_.insert(&entry).second || specChanged) {
    listCheckpoints(entry, checkpointPlacesOf(entry.job()));
  }
}

const JobIndex::Group& JobIndex::promisedQuotaIn(const std::string& ns) const {
  static const Group kNone;
  const auto found = promisedByNamespace_.find(ns);
  return found == promisedByNamespace_.end() ? kNone : found->second;
}

std::string JobIndex::sharesCheckpointWith(const JobEntry& entry) const {
  const auto places = checkpointsOf_.find(&entry);
  if (places == checkpointsOf_.end()) return "";
  for (const std::string& place : places->second) {
    for (const JobEntry* other : byCheckpoint_.at(place)) {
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
  auto& listed = checkpointsOf_[&entry];
  if (listed != places) {
    for (const std::string& place : listed) {
      Group& users = byCheckpoint_.at(place);
      const bool wasNamed = *users.begin() == &entry;
      users.erase(&entry);
      for (JobEntry* other : users) {
        queue_.add(*other);
        if (!wasNamed) break;
      }
      if (users.empty()) byCheckpoint_.erase(place);
    }
    for (const std::string& place : places) {
      Group& users = byCheckpoint_[place];
      if (users.size() == 1) queue_.add(**users.begin());
      users.insert(&entry);
    }
    listed = std::move(places);
  }
  if (listed.empty()) checkpointsOf_.erase(&entry);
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
