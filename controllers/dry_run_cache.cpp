#include "controllers/dry_run_cache.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "api/pod_template.h"

namespace trimtab::controllers {
namespace {

// An answer is kept long enough for one sweep's jobs to arrive, and too briefly to miss a change of policy
// for long.
constexpr Duration kMemory = 10s;

}  // namespace

std::string DryRunCache::keyOf(const api::TrainingJob& job, const api::Placement& placement) {
  Json pod = api::templateFor(job.spec, placement.accelerator);
  if (!itemsAt(pod, {"spec", "containers"}).empty()) {
    for (Json& container : pod["spec"]["containers"]) {
      if (!container.is_object()) continue;
      for (const char* told : {"command", "args", "env"}) container.erase(told);
    }
  }
  return fmt::format("{} {} {} {} {} {}", job.meta.ns, placement.pool, placement.chips, placement.nodes,
                     job.spec.trainerContainer, dumpJson(pod));
}

std::optional<api::Requests> DryRunCache::find(const std::string& key, Time now) {
  const std::scoped_lock lock(mutex_);
  if (now >= forgetAt_) injectedByKey_.clear();
  const auto found = injectedByKey_.find(key);
  return found == injectedByKey_.end() ? std::nullopt : std::optional(found->second);
}

void DryRunCache::add(const std::string& key, const api::Requests& injected, Time now) {
  const std::scoped_lock lock(mutex_);
  if (injectedByKey_.empty()) forgetAt_ = now + kMemory;
  injectedByKey_[key] = injected;
}

}  // namespace trimtab::controllers
