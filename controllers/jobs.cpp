#include "controllers/jobs.h"

namespace trimtab::controllers {

JobEntry* Jobs::find(const std::string& uid) {
  const auto found = entries_.find(uid);
  return found == entries_.end() ? nullptr : &found->second;
}

const JobEntry* Jobs::find(const std::string& uid) const {
  const auto found = entries_.find(uid);
  return found == entries_.end() ? nullptr : &found->second;
}

void Jobs::remove(JobEntry& entry) {
  agenda_.erase({entry.dueAt, &entry});
  entries_.erase(entries_.find(entry.job().meta.uid));
}

void Jobs::wake(JobEntry& entry, Time at) {
  at = std::max(at, entry.tracked.retryAt());
  if (entry.tracked.busy() || at >= entry.dueAt) return;
  agenda_.erase({entry.dueAt, &entry});
  agenda_.insert({at, &entry});
  entry.dueAt = at;
}

void Jobs::wakeEach(const std::function<bool(const api::JobStatus&)>& wanted, Time at) {
  for (auto& [uid, entry] : entries_) {
    if (wanted(entry.job().status)) wake(entry, at);
  }
}

std::vector<JobEntry*> Jobs::takeDue(Time now, std::size_t mostRoutine) {
  std::vector<JobEntry*> due;
  for (; nextDue() <= now; agenda_.erase(agenda_.begin())) {
    if (nextDue() != kAtOnce && mostRoutine-- == 0) break;
    due.push_back(agenda_.begin()->second);
    due.back()->dueAt = kNever;
  }
  std::ranges::sort(due, {}, [](const JobEntry* each) {
    return std::tie(each->job().meta.created, each->job().meta.name);
  });
  return due;
}

void Jobs::findSharedCheckpoints() {
  using Place = std::pair<std::string_view, std::string_view>;  // with its namespace, if that matters
  std::vector<std::pair<Place, const JobEntry*>> users;
  for (const auto& [uid, entry] : entries_) {
    if (entry.job().status.finished()) continue;
    for (const auto& [accelerator, needs] : *entry.job().spec.needs) {
      const std::string_view place = needs.checkpointPlace;
      const std::pair user(Place(place, place.starts_with('/') ? entry.job().meta.space : std::string_view()),
                           &entry);
      if (!place.empty() && (users.empty() || users.back() != user)) users.push_back(user);
    }
  }
  std::ranges::sort(users);

  std::map<const JobEntry*, std::string> others;
  const auto note = [&](const JobEntry* entry, const api::Meta& other) {
    others[entry] =
        other.space == entry->job().meta.space ? "job " + other.name : "a job in another namespace";
  };
  for (std::size_t index = 1; index < users.size(); ++index) {
    const auto& [place, first] = users[index - 1];
    const JobEntry* second = users[index].second;
    if (place != users[index].first || first == second) continue;
    note(first, second->job().meta);
    note(second, first->job().meta);
  }
  for (auto& [uid, entry] : entries_) {
    const std::string other = others.contains(&entry) ? others.at(&entry) : "";
    if (std::exchange(entry.sharesCheckpointWith, other) != other) wake(entry);
  }
}

}  // namespace trimtab::controllers
