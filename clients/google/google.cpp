#include "clients/google/google.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "api/zones.h"
#include "base/quantity.h"
#include "base/text.h"

namespace trimtab::google {
namespace {

constexpr std::size_t kMaxReply = 16UL << 20U;

bool meansBusy(const http::Response& response) {
  return response.status == 400 &&
         std::ranges::any_of(
             std::array{"CLUSTER_ALREADY_HAS_OPERATION", "incompatible operation", "resourceNotReady"},
             [&](const char* sign) { return response.body.find(sign) != std::string::npos; });
}

std::string whyUnsupported(const Json& nodePool, const Json& gpu) {
  if (gpu.contains("gpuPartitionSize") || gpu.contains("gpuSharingConfig"))
    return "its GPUs are shared or partitioned";
  if (gpu.is_null() && !textAt(nodePool, {"placementPolicy", "policyName"}).empty() &&
      textAt(nodePool, {"placementPolicy", "tpuTopology"}).empty())
    return "its topology is in a workload policy";
  return "";
}

}  // namespace

Result<Json> callGoogle(http::HttpClient& api, const http::Request& request, const std::stop_token& stop) {
  const auto response = api.send(request, {.stop = stop, .maxBytes = kMaxReply});
  if (!response) return fail(response.error());
  auto reply = parseJson(response->body);
  if (response->ok()) return reply;
  const std::string why = reply ? textAt(*reply, {"error", "message"}) : shorten(trim(response->body), 200);
  return fail(Error{fmt::format("HTTP {}: {}", response->status, why),
                    meansBusy(*response) ? kBusy : response->status});
}

api::NodePoolFacts factsOf(const Json& nodePool) {
  const Json& config = jsonAt(nodePool, {"config"});
  const auto gpus = itemsAt(config, {"accelerators"});
  const Json gpu = gpus.empty() ? Json() : gpus.front();
  api::NodePoolFacts facts{
      .name = textAt(nodePool, {"name"}),
      .machineType = textAt(config, {"machineType"}),
      .accelerator = textAt(gpu, {"acceleratorType"}),
      // A 64-bit integer is a string on the wire.
      .chipsPerNode =
          static_cast<int>(std::min(parseQuantity(textAt(gpu, {"acceleratorCount"})).value_or(0), 1024.0)),
      .topology = textAt(nodePool, {"placementPolicy", "tpuTopology"}),
      .reserved = textAt(config, {"reservationAffinity", "consumeReservationType"}) == "SPECIFIC_RESERVATION",
      .autoscaled = flagAt(nodePool, {"autoscaling", "enabled"}),
      .unsupported = whyUnsupported(nodePool, gpu),
      .queued = flagAt(nodePool, {"queuedProvisioning", "enabled"}),
      .computeClass = textAt(config, {"labels", api::kComputeClassLabel})};
  if (facts.queued || flagAt(config, {"flexStart"})) facts.provisioning = api::Provisioning::FlexStart;
  if (const auto limit = parseDuration(textAt(config, {"maxRunDuration"})); limit && *limit > 0s)
    facts.maxRunDuration = *limit;
  if (flagAt(config, {"preemptible"})) facts.provisioning = api::Provisioning::Preemptible;
  if (flagAt(config, {"spot"})) facts.provisioning = api::Provisioning::Spot;
  for (const Json& zone : itemsAt(nodePool, {"locations"})) facts.zones.push_back(textAt(zone, {}));
  if (!facts.zones.empty()) facts.region = api::regionOfZones(facts.zones);

  const auto perZone = integerAt(nodePool, {"autoscaling", "maxNodeCount"});
  const auto maximum =
      integerAt(nodePool, {"autoscaling", "totalMaxNodeCount"}, perZone * std::ssize(facts.zones));
  if (*facts.autoscaled && maximum > 0) facts.maxNodes = static_cast<int>(maximum);
  if (facts.maxNodes && perZone > 0 && perZone < maximum &&
      integerAt(nodePool, {"autoscaling", "totalMaxNodeCount"}) == 0)
    facts.maxNodesPerZone = static_cast<int>(perZone);

  const Labels effects{{"NO_SCHEDULE", "NoSchedule"}, {"NO_EXECUTE", "NoExecute"}};
  for (const Json& taint : itemsAt(config, {"taints"})) {
    if (const std::string effect = valueOf(effects, textAt(taint, {"effect"})); !effect.empty())
      facts.taints.push_back({textAt(taint, {"key"}), textAt(taint, {"value"}), effect});
  }
  return facts;
}

}  // namespace trimtab::google
