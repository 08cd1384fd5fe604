#include "core/capacity/providers.h"

#include <algorithm>
#include <array>
#include <span>

#include "core/capacity/autoscaler_provider.h"
#include "core/capacity/fixed_provider.h"
#include "core/capacity/operator_provider.h"
#include "core/capacity/request_provider.h"
#include "core/capacity/unpinned_provider.h"

namespace trimtab::core {

std::span<const CapacityProvider* const> allProviders() {
  static const OperatorProvider kOperator;
  static const AutoscalerProvider kAutoscaler;
  static const UnpinnedProvider kUnpinned;
  static const RequestProvider kRequest;
  static const FixedProvider kFixed;
  static const auto kAll =
      std::to_array<const CapacityProvider*>({&kOperator, &kAutoscaler, &kUnpinned, &kRequest, &kFixed});
  return kAll;
}

const CapacityProvider& providerFor(const api::PoolSpec& spec) {
  return **std::ranges::find_if(allProviders(),
                                [&](const CapacityProvider* each) { return each->serves(spec); });
}

planner::Pool resolvePool(const api::AcceleratorPool& resource) {
  return planner::resolvePool(resource, providerFor(resource.spec).traits());
}

}  // namespace trimtab::core
