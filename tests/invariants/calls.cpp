#include "tests/invariants/calls.h"

#include <algorithm>

#include "api/names.h"
#include "base/text.h"
#include "core/capacity/pool_scaling.h"
#include "tests/invariants/cloud_model.h"
#include "tests/invariants/kubernetes_model.h"
#include "tests/invariants/scenario.h"

namespace trimtab::invariants {
namespace {

template <class Change>
bool editPods(Truth& truth, Line& line, const std::vector<std::string>& names, Change change) {
  for (const std::string& name : names) {
    if (!line.send(truth)) return false;
    if (Pod* pod = truth.pod(name)) change(*pod);
  }
  return true;
}

template <class Change>
bool editNodes(Truth& truth, Line& line, const std::vector<std::string>& names, Change change) {
  for (const std::string& name : names) {
    if (!line.send(truth)) return false;
    if (Machine* machine = truth.machine(name); machine != nullptr && machine->node) change(*machine->node);
  }
  return true;
}

// As clients/google/gke.cpp reads the pool afresh before each change.
bool mayResize(const Truth& truth, const NodePool& pool) {
  return truth.now >= truth.cloudDownUntil && !pool.autoscaledSince;
}

}  // namespace

bool Line::send(Truth& truth) {
  if (callsUntilCrash && --*callsUntilCrash < 0) throw Crash{};
  return truth.now >= failingUntil || truth.roll(2) == 0;
}

bool Line::losesReply(Truth& truth) const { return truth.now < failingUntil && truth.roll(2) == 0; }

bool JobCalls::operator()(const core::CheckPod& action) {
  if (!line.send(truth)) return false;
  auto& answer = answers.answerTo(action);
  const auto& reservation = action.forRequest ? job.status.capacityRequest : job.status.reservation;
  answer = core::PodCheck{.reservedAt = action.reservedAt};
  if (!truth.quotaAdmits(job.meta.ns, reservation->placement.chipsPerPod()))
    answer = core::PodCheck{action.reservedAt, "exceeded quota: gpus", "gpus"};
  if (truth.jobs.at(job.meta.uid).defect == Defect::MissingConfigMap) {
    answer->missing = "ConfigMap absent does not exist";
    ++truth.tally["defect: missing ConfigMap"];
  }
  return true;
}

bool JobCalls::operator()(const core::CreateWorkload& action) {
  if (!line.send(truth)) return false;
  const api::Reservation& reservation = *job.status.reservation;
  const std::string& name = reservation.workload->name;
  if (std::ranges::none_of(truth.workloads, [&](const Workload& each) { return each.view.name == name; }))
    truth.workloads.push_back(
        {job.meta.uid, action.nodeLabels.begin()->second, reservation.placement.chips, {.name = name}});
  return true;
}

bool JobCalls::operator()(const core::DeleteWorkload& action) {
  if (!line.send(truth)) return false;
  std::erase_if(truth.workloads, [&](const Workload& each) { return each.view.name == action.name; });
  return true;
}

bool JobCalls::operator()(const core::Launch& action) {
  if (!line.send(truth)) return false;
  const api::Attempt& attempt = *job.status.live();
  judgeLaunch(truth, job);
  if (truth.gang(job.meta.uid, action.attempt) == nullptr)
    truth.gangs.push_back({.job = job.meta.uid,
                           .attempt = attempt,
                           .zone = valueOf(action.nodeSelector, api::kZoneLabel),
                           .shunned = action.shunned});
  const bool refused = action.overdue &&
                       truth.gang(job.meta.uid, action.attempt)->created < attempt.placement.nodes &&
                       !truth.quotaAdmits(job.meta.ns, attempt.placement.chipsPerPod());
  answers.launch = core::LaunchAnswer{action.attempt, truth.now, refused ? "exceeded quota: gpus" : "",
                                      refused ? "gpus" : ""};
  return true;
}

bool JobCalls::operator()(const core::LimitAttempt& action) {
  if (!line.send(truth)) return false;
  if (Gang* gang = truth.gang(job.meta.uid, action.attempt)) gang->activeDeadline = action.limit;
  answers.limit = action;
  return true;
}

bool JobCalls::operator()(const core::UngatePods& action) {
  return editPods(truth, line, action.names, [](Pod& pod) { pod.view.gated = false; });
}

bool JobCalls::operator()(const core::StopAttempt& action) {
  if (!line.send(truth)) return false;
  Gang* gang = truth.gang(job.meta.uid, action.attempt);
  if (gang == nullptr) return (*this)(core::StopPods{action.names});
  gang->deleting = true;
  return true;
}

bool JobCalls::operator()(const core::StopPods& action) {
  return editPods(truth, line, action.names, [&](Pod& pod) { deletePod(pod, truth.now); });
}

bool JobCalls::operator()(const core::RemoveFinalizers& action) {
  return editPods(truth, line, action.names, [](Pod& pod) { pod.view.hasFinalizer = false; });
}

bool JobCalls::operator()(const core::SetFinalizer& action) {
  if (!line.send(truth)) return false;
  api::TrainingJob edited = *truth.jobs.at(job.meta.uid).stored;
  if (edited.meta.hasFinalizer(api::kMembersFinalizer) == action.present) return true;
  edited.meta.finalizers.assign(action.present ? 1 : 0, api::kMembersFinalizer);
  truth.store(std::move(edited));
  return !line.losesReply(truth);
}

bool PoolCalls::operator()(const core::HoldNodes& action) {
  if (pool.facts.traits.unpinned) breach("Autopilot", "a node of " + pool.facts.name + " is tainted");
  truth.note((action.held ? "holding " : "no longer holding ") + join(action.names, ", "));
  return editNodes(truth, line, action.names, [&](core::NodeView& node) {
    if (node.held && !action.held) truth.machine(node.name)->holdLiftedAt = truth.now;
    node.held = action.held;
    node.shielded = action.shielded;
  });
}

bool PoolCalls::operator()(const core::CordonNodes& action) {
  truth.note((action.cordoned ? "cordoning " : "uncordoning ") + join(action.names, ", "));
  return editNodes(truth, line, action.names, [&](core::NodeView& node) { node.retiring = action.cordoned; });
}

bool PoolCalls::operator()(const core::SetPlaceholders& action) {
  for (const core::Placeholder& spent : action.remove) {
    if (spent.bound) truth.note("taking the placeholder off " + spent.node);
    const auto remove = [&](Pod& pod) {
      if (pod.uid == spent.uid) deletePod(pod, truth.now);
      Machine* host = pod.uid == spent.uid ? truth.machine(pod.view.node) : nullptr;
      if (host != nullptr && pool.facts.traits.unpinned) host->holdLiftedAt = truth.now;
    };
    if (!editPods(truth, line, {spent.name}, remove)) return false;
  }
  for (const core::NewPlaceholder& wanted : action.create) {
    if (!line.send(truth)) return false;
    if (truth.pod(wanted.name) != nullptr) continue;
    truth.pods.push_back({.kind = Pod::Kind::Placeholder,
                          .ns = kOwnNamespace,
                          .owner = batch.object.meta.uid,
                          .zone = wanted.zone,
                          .chips = pool.facts.chipsPerNode,
                          .view = {.name = wanted.name, .cluster = pool.facts.spec.cluster},
                          .uid = truth.newName("uid")});
  }
  return true;
}

bool PoolCalls::operator()(const core::CheckPool& /*action*/) {
  if (!line.send(truth)) return false;
  check = core::PoolCheck{truth.now, batch.object.meta.generation};
  return true;
}

bool PoolCalls::operator()(const core::CreateRequest& action) {
  if (!line.send(truth)) return false;
  if (std::ranges::none_of(truth.requests, [&](const auto& each) { return each.view.name == action.name; }))
    truth.requests.push_back({pool.facts.name,
                              action.jobUid,
                              action.nodes,
                              action.zone,
                              {action.job.ns, action.name, truth.newName("uid")}});
  return true;
}

bool PoolCalls::operator()(const core::DeleteRequest& action) {
  if (!line.send(truth)) return false;
  std::erase_if(truth.requests, [&](const ProvisioningRequest& each) {
    const bool goes = each.view.uid == action.request.uid;
    if (goes && !each.grantedAt && each.view.failure.empty()) ++truth.tally["request cancelled"];
    return goes;
  });
  return true;
}

bool PoolCalls::operator()(const core::DescribeNodePool& /*action*/) {
  cloud = describePool(truth, pool.facts.name);
  return true;
}

bool PoolCalls::operator()(const core::SetFinalizer& action) {
  if (!line.send(truth)) return false;
  api::AcceleratorPool edited = *pool.stored;
  edited.meta.finalizers.assign(action.present ? 1 : 0, api::kNodesFinalizer);
  if (edited.meta.finalizers != pool.stored->meta.finalizers) truth.store(std::move(edited));
  return true;
}

bool PoolCalls::operator()(const core::AddNodes& action) {
  judgeRequest(truth, pool, action, shown);
  if (!line.send(truth)) return false;
  const bool allowed = mayResize(truth, pool);
  if (allowed && truth.now >= pool.busyUntil) growPool(truth, pool.facts.name, action.zone, action.total);
  (*this)(core::DescribeNodePool{});
  if (!allowed) cloud->refusal = "the pool cannot be resized";
  return true;
}

bool PoolCalls::operator()(const core::RemoveNodes& action) {
  judgeRequest(truth, pool, action, shown);
  if (!(*this)(core::CordonNodes{action.names, true})) return false;
  std::set<std::string> inUse;
  for (const Pod& pod : truth.pods) {
    if (!pod.isWorkload() || std::ranges::count(action.names, pod.view.node) == 0) continue;
    const Machine* host = truth.machine(pod.view.node);
    if (!action.dead || (host != nullptr && host->node && host->node->ready)) inUse.insert(pod.view.node);
  }
  const core::Removal removal = core::recheckRemoval(batch.pool, action, inUse);
  if (!removal.uncordon.empty()) {
    ++truth.tally["removal called off"];
    const bool restored = (*this)(core::CordonNodes{removal.uncordon, false});
    if (!restored || removal.remove.empty()) return restored;
  }

  if (!line.send(truth)) return false;
  const bool allowed = mayResize(truth, pool);
  for (const std::string& name : removal.remove) {
    Machine* machine = truth.machine(name);
    if (!allowed || truth.now < pool.busyUntil || machine == nullptr) continue;
    const bool dead = action.dead && machine->node && !machine->node->ready;
    if (dead) ++truth.tally["dead node removed"];
    if (!dead) judgeRemoval(truth, *machine);
    deleteMachine(truth, *machine);
    ++truth.tally[pool.facts.isSlice() ? "slice host removed" : "node removed"];
  }
  (*this)(core::DescribeNodePool{});
  return allowed;
}

}  // namespace trimtab::invariants
