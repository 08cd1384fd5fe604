#include "tests/invariants/calls.h"

#include "base/text.h"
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

// As cloud/gke.cpp reads the pool afresh before each change.
bool mayResize(const Truth& truth, const NodePool& pool) {
  return truth.now >= truth.cloudDownUntil && !pool.autoscaledSince;
}

}  // namespace

bool Line::send(Truth& truth) {
  if (callsUntilCrash && --*callsUntilCrash < 0) throw Crash{};
  return truth.now >= failingUntil || truth.roll(2) == 0;
}

bool Line::losesReply(Truth& truth) const { return truth.now < failingUntil && truth.roll(2) == 0; }

bool JobCalls::operator()(const lifecycle::CheckPod& action) {
  if (!line.send(truth)) return false;
  answers.podCheck = {.targetSince = action.targetSince};
  if (!truth.quotaAdmits(job.meta.space, job.status.target->placement.chipsPerPod()))
    answers.podCheck = {action.targetSince, "exceeded quota: gpus", "gpus"};
  return true;
}

bool JobCalls::operator()(const lifecycle::Launch& action) {
  if (!line.send(truth)) return false;
  const api::Attempt& attempt = *job.status.live();
  if (truth.gang(job.meta.uid, action.attempt) == nullptr)
    truth.gangs.push_back({.job = job.meta.uid, .attempt = attempt});
  const bool refused = action.overdue &&
                       truth.gang(job.meta.uid, action.attempt)->created < attempt.placement.nodes &&
                       !truth.quotaAdmits(job.meta.space, attempt.placement.chipsPerPod());
  answers.launch = {action.attempt, truth.now, refused ? "exceeded quota: gpus" : ""};
  return true;
}

bool JobCalls::operator()(const lifecycle::LimitAttempt& action) {
  if (!line.send(truth)) return false;
  if (Gang* gang = truth.gang(job.meta.uid, action.attempt)) gang->activeDeadline = action.limit;
  answers.limit = action;
  return true;
}

bool JobCalls::operator()(const lifecycle::ReleasePods& action) {
  return editPods(truth, line, action.names, [](Pod& pod) { pod.view.gated = false; });
}

bool JobCalls::operator()(const lifecycle::StopAttempt& action) {
  if (!line.send(truth)) return false;
  Gang* gang = truth.gang(job.meta.uid, action.attempt);
  if (gang == nullptr) return (*this)(lifecycle::StopPods{action.names});
  gang->deleting = true;
  return true;
}

bool JobCalls::operator()(const lifecycle::StopPods& action) {
  return editPods(truth, line, action.names, [&](Pod& pod) { deletePod(pod, truth.now); });
}

bool JobCalls::operator()(const lifecycle::ForgetPods& action) {
  return editPods(truth, line, action.names, [](Pod& pod) { pod.view.remembered = false; });
}

bool PoolCalls::operator()(const lifecycle::HoldNodes& action) {
  truth.note((action.held ? "holding " : "no longer holding ") + join(action.names, ", "));
  return editNodes(truth, line, action.names, [&](lifecycle::NodeView& node) { node.held = action.held; });
}

bool PoolCalls::operator()(const lifecycle::CordonNodes& action) {
  return editNodes(truth, line, action.names,
                   [&](lifecycle::NodeView& node) { node.retiring = action.cordoned; });
}

bool PoolCalls::operator()(const lifecycle::SetPlaceholders& action) {
  for (const lifecycle::Placeholder& spent : action.remove) {
    if (!editPods(truth, line, {spent.name}, [&](Pod& pod) { deletePod(pod, truth.now); })) return false;
  }
  for (const lifecycle::NewPlaceholder& wanted : action.create) {
    if (!line.send(truth)) return false;
    if (truth.pod(wanted.name) != nullptr) continue;
    truth.pods.push_back({.kind = Pod::Kind::Placeholder,
                          .space = kOwnNamespace,
                          .owner = batch.object.meta.uid,
                          .zone = wanted.zone,
                          .chips = pool.facts.chipsPerNode,
                          .view = {.name = wanted.name}});
  }
  return true;
}

bool PoolCalls::operator()(const lifecycle::LookAtCloud& /*action*/) {
  cloud = describePool(truth, pool.facts.name);
  return true;
}

bool PoolCalls::operator()(const lifecycle::AddNodes& action) {
  judgeRequest(truth, pool, action, shown);
  if (!line.send(truth)) return false;
  const bool allowed = mayResize(truth, pool);
  if (allowed && truth.now >= pool.busyUntil) growPool(truth, pool.facts.name, action.zone, action.total);
  (*this)(lifecycle::LookAtCloud{});
  if (!allowed) cloud->refusal = "the pool cannot be resized";
  return true;
}

bool PoolCalls::operator()(const lifecycle::RemoveNodes& action) {
  judgeRequest(truth, pool, action, shown);
  if (!(*this)(lifecycle::CordonNodes{action.names, true})) return false;
  const auto inTheWay = [&](const Pod& pod) {
    return pod.isWorkload() && std::ranges::count(action.names, pod.view.node) > 0;
  };
  if (std::ranges::any_of(truth.pods, inTheWay)) {
    ++truth.tally["removal called off"];
    (*this)(lifecycle::CordonNodes{action.names, false});
    return false;
  }
  if (!line.send(truth)) return false;
  const bool allowed = mayResize(truth, pool);
  for (const std::string& name : action.names) {
    Machine* machine = truth.machine(name);
    if (!allowed || truth.now < pool.busyUntil || machine == nullptr) continue;
    judgeRemoval(truth, *machine);
    deleteMachine(truth, *machine);
    ++truth.tally[pool.facts.isSlice() ? "slice host removed" : "node removed"];
  }
  (*this)(lifecycle::LookAtCloud{});
  return allowed;
}

}  // namespace trimtab::invariants
