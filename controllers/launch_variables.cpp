#include "controllers/launch_variables.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "api/names.h"
#include "base/text.h"

namespace trimtab::controllers {
namespace {

// These are the ports that torchrun, libtpu and MegaScale use by default.
constexpr int kCoordinatorPort = 29500;
constexpr int kTpuWorkerPort = 8471;
constexpr int kMultislicePort = 8080;
constexpr const char* kRank = "$(TRIMTAB_NODE_RANK)";

// The kubelet would otherwise expand $(NAME) in it.
std::string literal(const std::string& text) { return join(split(text, '$'), "$$"); }

// In order of rank.
std::vector<std::string> hostsOf(const api::Meta& job, const api::Placement& placement, int attempt) {
  if (placement.nodes == 1) return {"localhost"};
  const int perSlice = placement.nodes / placement.slices();
  std::vector<std::string> hosts;
  hosts.reserve(static_cast<std::size_t>(placement.nodes));
  for (int rank = 0; rank < placement.nodes; ++rank) {
    hosts.push_back(fmt::format("{}-{}.{}", api::batchJobName(job, attempt, rank / perSlice), rank % perSlice,
                                api::stemOf(job)));
  }
  return hosts;
}

std::vector<std::string> withPort(std::vector<std::string> hosts, int port) {
  for (std::string& host : hosts) host += fmt::format(":{}", port);
  return hosts;
}

class Variables {
 public:
  void set(const char* name, const auto& value) {
    list.push_back({{"name", name}, {"value", fmt::format("{}", value)}});
  }
  void setFromAnnotation(const char* name, const char* annotation) {
    list.push_back(
        {{"name", name},
         {"valueFrom",
          {{"fieldRef", {{"fieldPath", fmt::format("metadata.annotations['{}']", annotation)}}}}}});
  }

  Json list = Json::array();
};

void describeSlice(Variables& variables, const api::Placement& placement,
                   const std::vector<std::string>& hosts, int slice) {
  const long perSlice = placement.nodes / placement.slices();
  const std::vector<std::string> own(hosts.begin() + slice * perSlice,
                                     hosts.begin() + (slice + 1) * perSlice);
  if (placement.slices() == 1) {
    variables.set("TPU_WORKER_ID", kRank);
  } else {
    variables.setFromAnnotation("TPU_WORKER_ID", api::kIndexAnnotation);
    variables.set("MEGASCALE_COORDINATOR_ADDRESS", hosts.front());
    variables.set("MEGASCALE_PORT", kMultislicePort);
    variables.set("MEGASCALE_NUM_SLICES", placement.slices());
    variables.set("MEGASCALE_SLICE_ID", slice);
  }
  variables.set("TPU_WORKER_HOSTNAMES", join(own, ","));
  if (placement.accelerator == "tpu7x") {
    variables.set("TPU_PROCESS_ADDRESSES", join(withPort(own, kTpuWorkerPort), ","));
    variables.set("TPU_PROCESS_PORT", kTpuWorkerPort);
  }
}

void describeToMaxText(Variables& variables, const api::Placement& placement,
                       const std::string& coordinator) {
  variables.set("JAX_COORDINATOR_IP", coordinator);
  variables.set("JAX_COORDINATOR_PORT", kCoordinatorPort);
  variables.set("NNODES", placement.nodes);
  variables.set("NODE_RANK", kRank);
  variables.set("GPUS_PER_NODE", placement.trainerChips());
}

}  // namespace

Json launchVariables(const api::TrainingJob& job, const api::Placement& placement, int attempt, int slice,
                     std::int64_t graceSeconds) {
  Variables variables;
  const auto hosts = hostsOf(job.meta, placement, attempt);
  const std::string coordinator = fmt::format("{}:{}", hosts.front(), kCoordinatorPort);
  const bool tpu = placement.family() == api::Family::Tpu;
  // A trainer on CPUs is one process, however many vCPUs its job pays for.
  const int devices = placement.family() == api::Family::Cpu ? 1 : placement.chips;

  if (job.spec.checkpoint) variables.set("TRIMTAB_CHECKPOINT_PATH", literal(job.spec.checkpoint->path));
  variables.set("TRIMTAB_ATTEMPT", attempt);
  variables.set("TRIMTAB_ACCELERATOR", api::nameOf(placement.family()));
  variables.set("TRIMTAB_CHIPS", devices);
  if (const auto batch = job.spec.work.globalBatchSize)
    variables.set("TRIMTAB_BATCH_PER_CHIP", *batch / devices);
  variables.set("TRIMTAB_NODES", placement.nodes);
  variables.setFromAnnotation("TRIMTAB_NODE_RANK", slice == 0 ? api::kIndexAnnotation : api::kRankAnnotation);
  variables.set("TRIMTAB_COORDINATOR", coordinator);
  variables.set("TRIMTAB_COORDINATOR_HOST", hosts.front());
  if (tpu && placement.nodes > 1) describeSlice(variables, placement, hosts, slice);

  switch (job.spec.framework) {
    case api::Framework::PyTorch:
      variables.set("PET_NNODES", placement.nodes);
      variables.set("PET_NPROC_PER_NODE", devices / placement.nodes);
      variables.set("PET_NODE_RANK", kRank);
      variables.set("PET_MASTER_ADDR", hosts.front());
      variables.set("PET_MASTER_PORT", kCoordinatorPort);
      // torchrun would otherwise kill its workers 30 s into their save.
      variables.set("TORCH_ELASTIC_SHUTDOWN_TIMEOUT", graceSeconds);
      break;
    case api::Framework::Jax:
      variables.set("JAX_COORDINATOR_ADDRESS", coordinator);
      variables.set("JAX_NUM_PROCESSES", placement.nodes);
      variables.set("JAX_PROCESS_ID", kRank);
      if (placement.family() == api::Family::Gpu) describeToMaxText(variables, placement, hosts.front());
      break;
    case api::Framework::TensorFlow:
      variables.set("TF_CONFIG",
                    fmt::format(R"({{"cluster":{{"worker":{}}},"task":{{"type":"worker","index":{}}}}})",
                                dumpJson(withPort(hosts, kCoordinatorPort)), kRank));
      break;
    case api::Framework::Other:
      break;
  }
  return std::move(variables.list);
}

}  // namespace trimtab::controllers
