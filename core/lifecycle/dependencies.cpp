#include "core/lifecycle/dependencies.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.h"

namespace trimtab::core {
namespace {

using State = Dependency::State;

// A message quotes this much of a list of names.
constexpr std::size_t kMaxListBytes = 120;

bool isRecorded(const api::JobStatus& status, const Dependency& dependency) {
  return std::ranges::count(status.succeededBefore, dependency.name) > 0;
}

std::string namesIn(const ReconcileContext& context, State state) {
  std::vector<std::string> names;
  for (const Dependency& each : context.seen.dependencies) {
    if (each.state == state && !isRecorded(context.status, each)) names.push_back(each.name);
  }
  return shorten(join(names, ", "), kMaxListBytes);
}

void wait(ReconcileContext& context, const char* reason, const std::string& why, bool needsOwner) {
  if (context.setCondition(api::condition::kPlaced, false, reason, why))
    context.decision.events.push_back({needsOwner, reason, "Waiting at no cost: " + why});
}

}  // namespace

void recordDependencies(ReconcileContext& context) {
  std::vector<std::string> succeeded;
  for (const Dependency& each : context.seen.dependencies) {
    // If it runs again before this job has begun, this job waits for the new result.
    const bool stands = each.state == State::Missing || !context.status.attempts.empty();
    if (each.state == State::Succeeded || (stands && isRecorded(context.status, each)))
      succeeded.push_back(each.name);
  }
  context.status.succeededBefore = std::move(succeeded);
}

bool awaitsDependencies(ReconcileContext& context) {
  if (context.status.succeededBefore.size() == context.seen.dependencies.size()) return false;
  if (const auto& cycle = context.seen.cycle; !cycle.empty()) {
    wait(context, "DependencyCycle",
         fmt::format("spec.after forms a cycle, {} → {}; remove one of these links", context.job.meta.name,
                     shorten(join(cycle, " → "), kMaxListBytes)),
         true);
  } else if (const std::string failed = namesIn(context, State::Failed); !failed.empty()) {
    wait(context, "DependencyFailed",
         fmt::format("{} in spec.after has failed; fix it, and this job starts when it succeeds", failed),
         true);
  } else if (const std::string missing = namesIn(context, State::Missing); !missing.empty()) {
    wait(context, "DependencyMissing",
         fmt::format("{} in spec.after does not exist in namespace {}; create it, or remove it from the list",
                     missing, context.job.meta.ns),
         true);
  } else {
    wait(context, "WaitingForJobs",
         fmt::format("{} in spec.after must succeed first", namesIn(context, State::Unfinished)), false);
  }
  return true;
}

}  // namespace trimtab::core
