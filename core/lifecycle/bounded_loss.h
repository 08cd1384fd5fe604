// A job that makes no progress stops buying capacity. Every attempt that ends comes through here, and
// core/state/causes.h says what follows from its cause.
#pragma once

#include "core/lifecycle/reconcile_context.h"

namespace trimtab::core {

// After this many fruitless attempts in a row, the job pauses for twice as long before each further one.
inline constexpr int kFruitlessBeforeBackoff = 3;
// The job fails once this many of them have ended for a cause that is likely to recur.
inline constexpr int kMaxStrikes = 6;
// A job is given more accelerator memory this often, and more often only within its maxChips.
inline constexpr int kMaxMemoryGrowths = 3;

// Counts an attempt that has just ended and did not finish the job, and applies the remedy for its cause.
void applyRemedy(ReconcileContext& context, const api::Attempt& attempt);

// Whether the job must wait before its next attempt. If so, this says why in the Placed condition.
bool isBackingOff(ReconcileContext& context);

// Keeps the job off every pool whose chips count against the same quota, so that it waits for the quota in
// place of buying something dearer.
void awaitQuota(ReconcileContext& context, const api::Placement& placement, Duration pause,
                const std::string& message);

}  // namespace trimtab::core
