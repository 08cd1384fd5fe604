#include "cli/report/unmanaged.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "api/accelerator_pool.h"
#include "api/training_job.h"

namespace trimtab::report {

Result<metrics::Unmanaged> countUnmanaged(kube::Client& client, const std::vector<std::string>& namespaces) {
  metrics::Unmanaged found;
  auto listed = client.list(kube::pathOf(api::kApiVersion, "trainingjobs"), [&](const Json& each) {
    const api::TrainingJob job = api::parseTrainingJob(each);
    const bool served = namespaces.empty() || std::ranges::count(namespaces, job.meta.ns) > 0;
    found.jobs += served && (job.status.live() != nullptr || job.status.reservation) ? 1 : 0;
  });
  if (listed) {
    listed = client.list(kube::pathOf(api::kApiVersion, "acceleratorpools"), [&](const Json& each) {
      const api::AcceleratorPool pool = api::parseAcceleratorPool(each);
      found.pools += pool.spec.scaling == api::Scaling::Operator && pool.status.nodes > 0 ? 1 : 0;
    });
  }
  if (!listed && !listed.failedWith(404)) return fail(listed.error());
  return found;
}

}  // namespace trimtab::report
