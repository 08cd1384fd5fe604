#include "tests/invariants/calls.h"

#include "base/text.h"
#include "tests/invariants/cloud_model.h"
#include "tests/invariants/kubernetes_model.h"

namespace trimtab::invariants {
namespace {

template <class Change>
bool editPods(Truth& truth, Fuse& fuse, const std::vector<std::string>& names, Change change) {
  for (const std::string& name : names) {
    fuse.beforeCall();
    if (Pod* pod = truth.pod(name)) change(*pod);
  }
  return true;
}

template <class Change>
bool editNodes(Truth& truth, Fuse& fuse, const std::vector<std::string>& names, Change change) {
  for (const std::string& name : names) {
    fuse.beforeCall();
    if (Machine* machine = truth.machine(name); machine != nullptr && machine->node) change(*machine->node);
  }
  return true;
}

// As cloud/gke.cpp reads the pool afresh before each change.
bool mayResize(const Truth& truth, const NodePool& pool) {
  return truth.now >= truth.cloudDownUntil && !pool.autoscaledSince;
}

}  // namespace

bool JobCalls::operator()(const lifecycle::CheckPod& action) {
  fuse.beforeCall();
  podCheck = {.targetSince = action.targetSince};
  return true;
}

bool JobCalls::operator()(const lifecycle::Launch& action) {
  fuse.beforeCall();
  if (truth.gang(job.meta.uid, action.attempt) == nullptr)
    truth.gangs.push_back({.job = job.meta.uid, .attempt = *job.status.live()});
  return true;
}

bool JobCalls::operator()(const lifecycle::ReleasePods& action) {
  return editPods(truth, fuse, action.names, [](Pod& pod) { pod.view.gated = false; });
}

bool JobCalls::operator()(const lifecycle::StopAttempt& action) {
  fuse.beforeCall();
  Gang* gang = truth.gang(job.meta.uid, action.attempt);
  if (gang == nullptr) return (*this)(lifecycle::StopPods{action.names});
  gang->deleting = true;
  return true;
}

bool JobCalls::operator()(const lifecycle::StopPods& action) {
  return editPods(truth, fuse, action.names, [&](Pod& pod) { deletePod(pod, truth.now); });
}

bool JobCalls::operator()(const lifecycle::ForgetPods& action) {
  return editPods(truth, fuse, action.names, [](Pod& pod) { pod.view.remembered = false; });
}

bool PoolCalls::operator()(const lifecycle::HoldNodes& action) {
  truth.note((action.held ? "holding " : "no longer holding ") + join(action.names, ", "));
  return editNodes(truth, fuse, action.names, [&](lifecycle::NodeView& node) { node.held = action.held; });
}

bool PoolCalls::operator()(const lifecycle::CordonNodes& action) {
  return editNodes(truth, fuse, action.names,
                   [&](lifecycle::NodeView& node) { node.retiring = action.cordoned; });
}

bool PoolCalls::operator()(const lifecycle::SetPlaceholders& action) {
  std::ranges::partition(placeholders, [](const Pod& pod) { return pod.view.node.empty(); });
  for (; std::ssize(placeholders) > action.count; placeholders.pop_back())
    spentPlaceholders.push_back(placeholders.back());
  for (const Pod& spent : spentPlaceholders)
    editPods(truth, fuse, {spent.view.name}, [&](Pod& pod) { deletePod(pod, truth.now); });

  auto missing = action.count - std::ssize(placeholders);
  for (int index = 0; missing > 0; ++index) {
    const std::string name = pool.facts.name + "-placeholder-" + std::to_string(index);
    if (std::ranges::any_of(placeholders, [&](const Pod& pod) { return pod.view.name == name; })) continue;
    fuse.beforeCall();
    --missing;
    if (truth.pod(name) != nullptr) continue;
    truth.pods.push_back({.kind = Pod::Kind::Placeholder,
                          .owner = pool.facts.name,
                          .chips = pool.facts.chipsPerNode,
                          .view = {.name = name}});
  }
  return true;
}

bool PoolCalls::operator()(const lifecycle::LookAtCloud& /*action*/) {
  cloud = describePool(truth, pool.facts.name);
  return true;
}

bool PoolCalls::operator()(const lifecycle::AddNodes& action) {
  judgeRequest(truth, pool, action, shown);
  fuse.beforeCall();
  const bool allowed = mayResize(truth, pool);
  if (allowed && truth.now >= pool.busyUntil) growPool(truth, pool.facts.name, action.zone, action.total);
  (*this)(lifecycle::LookAtCloud{});
  if (!allowed) cloud->refusal = "the pool cannot be resized";
  return true;
}

bool PoolCalls::operator()(const lifecycle::RemoveNodes& action) {
  judgeRequest(truth, pool, action, shown);
  (*this)(lifecycle::CordonNodes{action.names, true});
  const auto inTheWay = [&](const Pod& pod) {
    return pod.isWorkload() && std::ranges::count(action.names, pod.view.node) > 0;
  };
  if (std::ranges::any_of(truth.pods, inTheWay)) {
    ++truth.tally["removal called off"];
    (*this)(lifecycle::CordonNodes{action.names, false});
    return false;
  }
  fuse.beforeCall();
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
