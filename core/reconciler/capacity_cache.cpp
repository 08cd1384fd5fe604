#include "core/reconciler/capacity_cache.h"

namespace trimtab::core {

void CapacityCache::apply(CapacityApiDetected detected) {
  missing_.erase(detected.api);
  if (!detected.served) missing_.insert(detected.api);
}

void CapacityCache::describe(const planner::Pool& pool, PoolObservation& seen) const {
  using Api = CapacityApiDetected::Api;
  const auto factsOf = [](const auto* found) { return found != nullptr ? &found->facts : nullptr; };
  if (pool.traits.allAtOnce) {
    seen.apiMissing = missing_.contains(Api::ProvisioningRequest);
  } else if (!pool.spec.computeClass.empty()) {
    seen.apiMissing = missing_.contains(Api::ComputeClass);
    seen.source = factsOf(find<ComputeClass>(pool.spec.computeClass));
  } else if (pool.traits.unpinned) {
    seen.apiMissing = missing_.contains(Api::Karpenter);
    seen.source = factsOf(find<KarpenterNodePool>(pool.spec.karpenterPool()));
  }
}

std::map<std::string, RequestView> CapacityCache::requestsOf(const std::string& poolUid) const {
  std::map<std::string, RequestView> own;
  for (const auto& [key, request] : all<ProvisioningRequest>()) {
    if (request.poolUid == poolUid) own.emplace(request.view.name, request.view);
  }
  return own;
}

const ProvisioningRequest* CapacityCache::requestThatBrought(const Labels& node) const {
  const std::string resizeRequest = valueOf(node, api::kResizeRequestLabel);
  if (resizeRequest.empty()) return nullptr;
  for (const auto& [key, request] : all<ProvisioningRequest>()) {
    if (request.view.resizeRequest == resizeRequest) return &request;
  }
  return nullptr;
}

std::vector<api::NodePoolFacts> CapacityCache::sources() const {
  std::vector<api::NodePoolFacts> found;
  for (const auto& [name, each] : all<ComputeClass>()) found.push_back(each.facts);
  for (const auto& [name, each] : all<KarpenterNodePool>()) found.push_back(each.facts);
  return found;
}

}  // namespace trimtab::core
