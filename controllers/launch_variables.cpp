#include "controllers/launch_variables.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "controllers/names.h"

namespace trimtab::controllers {
namespace {

constexpr int kCoordinatorPort = 29500;
constexpr const char* kRank = "$(TRIMTAB_NODE_RANK)";

// The kubelet would otherwise expand $(NAME) in it.
std::string literal(const std::string& text) { return join(split(text, '$'), "$$"); }

std::vector<std::string> hostsOf(const api::Meta& job, const api::Placement& placement, int attempt) {
  if (placement.nodes == 1) return {"localhost"};
  std::vector<std::string> hosts;
  hosts.reserve(static_cast<std::size_t>(placement.nodes));
  for (int rank = 0; rank < placement.nodes; ++rank) {
    hosts.push_back(fmt::format("{}-{}.{}", batchJobName(job, attempt), rank, stemOf(job)));
  }
  return hosts;
}

std::string tensorFlowConfig(std::vector<std::string> hosts) {
  for (std::string& host : hosts) host += fmt::format(":{}", kCoordinatorPort);
  return fmt::format(R"({{"cluster":{{"worker":{}}},"task":{{"type":"worker","index":{}}}}})",
                     dumpJson(hosts), kRank);
}

}  // namespace

Json launchVariables(const api::TrainingJob& job, const api::Placement& placement, int attempt) {
  Json variables = Json::array();
  const auto set = [&](const char* name, const auto& value) {
    variables.push_back({{"name", name}, {"value", fmt::format("{}", value)}});
  };
  const auto hosts = hostsOf(job.meta, placement, attempt);
  const std::string coordinator = fmt::format("{}:{}", hosts.front(), kCoordinatorPort);
  const bool tpu = placement.family() == api::Family::Tpu;

  if (job.spec.checkpoint) set("TRIMTAB_CHECKPOINT_PATH", literal(job.spec.checkpoint->path));
  set("TRIMTAB_ATTEMPT", attempt);
  set("TRIMTAB_ACCELERATOR", api::nameOf(placement.family()));
  set("TRIMTAB_CHIPS", placement.chips);
  if (const auto batch = job.spec.work.globalBatchSize)
    set("TRIMTAB_BATCH_PER_CHIP", *batch / placement.chips);
  set("TRIMTAB_NODES", placement.nodes);
  variables.push_back(
      {{"name", "TRIMTAB_NODE_RANK"},
       {"valueFrom",
        {{"fieldRef",
          {{"fieldPath", "metadata.annotations['batch.kubernetes.io/job-completion-index']"}}}}}});
  set("TRIMTAB_COORDINATOR", coordinator);

  if (tpu && placement.nodes > 1) {
    set("TPU_WORKER_ID", kRank);
    set("TPU_WORKER_HOSTNAMES", join(hosts, ","));
  }
  switch (job.spec.framework) {
    case api::Framework::PyTorch:
      set("PET_NNODES", placement.nodes);
      set("PET_NPROC_PER_NODE", placement.chipsPerPod());
      set("PET_NODE_RANK", kRank);
      set("PET_MASTER_ADDR", hosts.front());
      set("PET_MASTER_PORT", kCoordinatorPort);
      break;
    case api::Framework::Jax:
      set("JAX_COORDINATOR_ADDRESS", coordinator);
      set("JAX_NUM_PROCESSES", placement.nodes);
      set("JAX_PROCESS_ID", kRank);
      break;
    case api::Framework::TensorFlow:
      set("TF_CONFIG", tensorFlowConfig(hosts));
      break;
    case api::Framework::Other:
      break;
  }
  return variables;
}

}  // namespace trimtab::controllers
