// Trimtab picks an attempt's nodes, and the Kubernetes scheduler has the last word. This deals with the cases
// in which the two may disagree.
#pragma once

#include "core/lifecycle/reconcile_context.h"

namespace trimtab::core {

// The nodes that the scheduler may choose in place of the attempt's own. There are none unless the template
// has a constraint that Trimtab cannot judge.
std::vector<std::string> alternativeNodes(const ReconcileContext& context, const api::Attempt& attempt);

// Makes the attempt hold the nodes that its pods were bound to.
void followScheduler(api::Attempt& attempt, const std::vector<PodView>& pods);

// Says whose fault it is that the pod was not scheduled, and keeps the job off the nodes that were refused.
Outcome judgeRefusal(ReconcileContext& context, const api::Attempt& attempt, const PodView& pod);

void forgetOldRefusals(ReconcileContext& context);

}  // namespace trimtab::core
