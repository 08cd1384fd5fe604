#include "core/reconciler/dependency_graph.h"

#include <algorithm>
#include <deque>
#include <utility>

namespace trimtab::core {
namespace {

using State = Dependency::State;

// One search follows at most this many links, so that no namespace can hold up the others. The jobs of a
// larger cycle still wait at no cost, and are told only which job they wait for.
constexpr int kMaxLinks = 2000;

api::NamespacedName keyOf(const JobEntry& entry) { return {entry.job().meta.ns, entry.job().meta.name}; }

State outcomeOf(const JobEntry* entry) {
  if (entry == nullptr) return State::Missing;
  const api::TrainingJob& job = entry->job();
  if (!job.isOver()) return State::Unfinished;
  return job.status.phase == api::Phase::Succeeded ? State::Succeeded : State::Failed;
}

}  // namespace

const DependencyGraph::Links& DependencyGraph::Vertex::links() const {
  static const Links kNone;
  return links_ ? *links_ : kNone;
}

DependencyGraph::Links& DependencyGraph::Vertex::editLinks() {
  if (!links_) links_ = std::make_unique<Links>();
  return *links_;
}

void DependencyGraph::update(JobEntry& entry) { set(keyOf(entry), &entry); }

// A new list may bring a job of the same name before the old one is removed.
void DependencyGraph::remove(JobEntry& entry) {
  const auto known = vertices_.find(keyOf(entry));
  if (known != vertices_.end() && known->second.entry == &entry) set(keyOf(entry), nullptr);
}

void DependencyGraph::set(const api::NamespacedName& key, JobEntry* entry) {
  Vertex& vertex = vertices_[key];
  vertex.entry = entry;
  const State state = outcomeOf(entry);
  if (std::exchange(vertex.state, state) != state) {
    for (const std::string& name : vertex.links().dependents) wake(vertices_.at({key.ns, name}));
  }

  std::vector<std::string> after =
      state == State::Unfinished ? entry->job().spec.after : std::vector<std::string>{};
  std::erase(after, key.name);
  std::vector<std::string> awaits = after;
  std::erase_if(awaits, [&](const std::string& name) {
    return std::ranges::count(entry->job().status.succeededBefore, name) > 0;
  });
  if (after != vertex.links().after || awaits != vertex.links().awaits) {
    for (const std::string& name : std::exchange(vertex.editLinks().after, std::move(after))) {
      const auto other = vertices_.find({key.ns, name});
      if (other == vertices_.end()) continue;
      other->second.editLinks().dependents.erase(key.name);
      // It may have been kept past its TTL for this job.
      if (other->second.state == State::Succeeded) wake(other->second);
      if (other->second.entry == nullptr && other->second.links().dependents.empty()) vertices_.erase(other);
    }
    for (const std::string& name : vertex.links().after)
      vertices_[{key.ns, name}].editLinks().dependents.insert(key.name);
    vertex.editLinks().awaits = std::move(awaits);
    forgetCycles(key);
  }
  if (entry == nullptr && vertex.links().dependents.empty()) vertices_.erase(key);
}

void DependencyGraph::wake(const Vertex& vertex) {
  if (vertex.entry != nullptr) queue_.add(*vertex.entry);
}

// Any cycle that has been made or broken runs through this job, so only the jobs that wait for it are
// concerned.
void DependencyGraph::forgetCycles(const api::NamespacedName& key) {
  std::set<std::string> reached{key.name};
  int links = 0;
  for (std::deque<std::string> open{key.name}; !open.empty(); open.pop_front()) {
    const Vertex& vertex = vertices_.at({key.ns, open.front()});
    if (vertex.links().cycle) {
      vertex.links().cycle.reset();
      wake(vertex);
    }
    for (const std::string& name : vertex.links().dependents) {
      if (++links > kMaxLinks) break;
      if (reached.insert(name).second) open.push_back(name);
    }
  }
}

// This is a breadth-first search, so it finds the shortest cycle.
std::vector<std::string> DependencyGraph::findCycle(const api::NamespacedName& key) const {
  std::map<std::string, std::string> cameFrom;
  int links = 0;
  for (std::deque<std::string> open{key.name}; !open.empty() && links <= kMaxLinks; open.pop_front()) {
    for (const std::string& name : vertices_.at({key.ns, open.front()}).links().awaits) {
      ++links;
      if (name != key.name) {
        if (cameFrom.emplace(name, open.front()).second) open.push_back(name);
        continue;
      }
      std::vector<std::string> cycle{key.name};
      for (std::string each = open.front(); each != key.name; each = cameFrom.at(each)) cycle.push_back(each);
      return {cycle.rbegin(), cycle.rend()};
    }
  }
  return {};
}

void DependencyGraph::describe(const JobEntry& entry, JobObservation& seen) const {
  if (entry.job().spec.after.empty() && entry.job().status.phase != api::Phase::Succeeded) return;
  const api::NamespacedName key = keyOf(entry);
  for (const std::string& name : entry.job().spec.after) {
    const auto other = vertices_.find({key.ns, name});
    seen.dependencies.push_back({name, other != vertices_.end() ? other->second.state : State::Missing});
  }
  const auto own = vertices_.find(key);
  if (own == vertices_.end()) return;
  const Vertex& vertex = own->second;
  if (!vertex.links().awaits.empty() && !vertex.links().cycle) vertex.links().cycle = findCycle(key);
  seen.cycle = vertex.links().cycle.value_or(std::vector<std::string>{});
  seen.awaited = entry.job().status.phase == api::Phase::Succeeded &&
                 std::ranges::any_of(vertex.links().dependents, [&](const std::string& name) {
                   return std::ranges::count(vertices_.at({key.ns, name}).links().awaits, key.name) > 0;
                 });
}

}  // namespace trimtab::core
