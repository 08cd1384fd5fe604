#include "core/capacity/autoscaler_provider.h"

#include <algorithm>

#include "core/capacity/placeholders.h"

namespace trimtab::core {

bool AutoscalerProvider::serves(const api::PoolSpec& spec) const {
  return spec.scaling == api::Scaling::Autoscaler && !spec.queuedProvisioning && spec.computeClass.empty() &&
         spec.karpenterPool().empty();
}

void AutoscalerProvider::advance(PoolDecision& decision, const PoolContext& context) const {
  const PoolSnapshot& snapshot = *context.seen.snapshot;
  CountByZone wanted;
  if (!heedRefusal(decision, context)) {
    addPinned(wanted, snapshot.shortfall().missing, snapshot.pool(), decision.record);
    addPinned(wanted, snapshot.shortfall().gathered, snapshot.pool(), decision.record);
  }
  // Those that have a node are given up first, since a job is about to need it.
  auto existing = context.seen.placeholders;
  std::ranges::sort(existing, {}, [](const Placeholder& each) { return std::tie(each.bound, each.name); });
  setPlaceholders(decision, context, std::move(wanted), existing, snapshot.shortfall().largest);
}

// This also serves the other provider that has placeholders, unless that one is at work.
void AutoscalerProvider::standDown(PoolDecision& decision, const PoolContext& context) const {
  if (!context.isActive() || !context.seen.snapshot->pool().traits.usesPlaceholders)
    setPlaceholders(decision, context, {}, context.seen.placeholders);
}

}  // namespace trimtab::core
