// The reads by which a smoke test gathers its evidence. What cannot be read is left out, and so goes
// unchecked.
#pragma once

#include "cli/session.h"
#include "cli/smoke_evidence.h"
#include "cli/smoke_plan.h"

namespace trimtab::cli {

// The nodes that the pool selects.
Result<std::vector<NodeSeen>> nodesOf(kube::Client& client, const planner::Pool& pool);
Result<NodeSeen> nodeNamed(kube::Client& client, const std::string& name);
Result<std::vector<std::string>> podsOf(kube::Client& client, const api::Meta& job);

// Who has sent a scale-up Event about the pool's placeholder pods since then.
std::set<std::string> scaleUpSources(kube::Client& client, const std::string& operatorNamespace,
                                     const api::Meta& pool, Time since);

// Fills in the pods, their variables, and what Prometheus answers. The job's pods must be running.
void probeRunningJob(SmokeEvidence& seen, Session& session, const SmokePlan& plan, const api::Meta& job);

}  // namespace trimtab::cli
