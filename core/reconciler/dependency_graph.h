// Which jobs wait for which, by spec.after. It knows only stored statuses, so no job starts on the strength
// of a success whose write may yet fail.
#pragma once

#include "core/reconciler/work_queue.h"

namespace trimtab::core {

class DependencyGraph {
 public:
  // The queue must outlive the graph. A job is added to it when what it waits for changes.
  explicit DependencyGraph(WorkQueue& queue) : queue_(queue) {}

  // Must be called whenever the entry's job is known to be as the API server has it.
  void update(JobEntry& entry);
  void remove(JobEntry& entry);

  // Fills in the job's dependencies, its cycle, and whether it is awaited.
  void describe(const JobEntry& entry, JobObservation& seen) const;

 private:
  struct Links {
    std::vector<std::string> awaits;   // It has yet to record the success of these.
    std::set<std::string> dependents;  // These name it in their spec.after.
    std::vector<std::string> after;
    mutable std::optional<std::vector<std::string>> cycle;  // It is worked out when it is first asked for.
  };

  class Vertex {
   public:
    const Links& links() const;
    Links& editLinks();

    JobEntry* entry = nullptr;  // It is null if other jobs name one that does not exist.
    Dependency::State state = Dependency::State::Missing;

   private:
    std::unique_ptr<Links> links_;  // Most jobs never have any.
  };

  void set(const api::NamespacedName& key, JobEntry* entry);
  void wake(const Vertex& vertex);
  void forgetCycles(const api::NamespacedName& key);
  std::vector<std::string> findCycle(const api::NamespacedName& key) const;

  WorkQueue& queue_;
  std::map<api::NamespacedName, Vertex> vertices_;
};

}  // namespace trimtab::core
