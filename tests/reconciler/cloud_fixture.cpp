#include "tests/reconciler/cloud_fixture.h"

#include <fmt/core.h>

#include "core/capacity/providers.h"
#include "tests/support/resources.h"

namespace trimtab::core {

constexpr Duration kTick = 10s;

static std::string poolOfRank(const api::Placement& placement, int rank) {
  const std::vector<std::string> pools = placement.pools();
  return pools.at(rank * std::ssize(pools) / placement.nodes);
}

static int chipsTakenOn(const std::string& node, const std::map<std::string, Pod>& pods) {
  int taken = 0;
  for (const auto& [name, pod] : pods) taken += pod.view.node == node && !pod.view.ended ? pod.chips : 0;
  return taken;
}

void CloudTest::addPool(const std::string& name, const std::string& spec) {
  const api::AcceleratorPool pool = test::pool(name, spec);
  pools_[pool.meta.uid] = resolvePool(pool);
  reconciler.apply(Changed<PoolPointer>{std::make_shared<api::AcceleratorPool>(pool)});
}

void CloudTest::submit(const std::string& name, const std::string& spec) {
  api::TrainingJob job = test::job(spec);
  job.meta = {.name = name, .ns = "team", .uid = name, .created = now};
  reconciler.apply(Changed<JobPointer>{std::make_shared<api::TrainingJob>(job)});
}

void CloudTest::edit(const std::string& name, const std::string& spec) {
  api::TrainingJob job = reconciler.cluster().jobs().find(name)->job();
  job.spec = test::job(spec).spec;
  job.meta.resourceVersion = std::to_string(++job.meta.generation);
  reconciler.apply(Changed<JobPointer>{std::make_shared<api::TrainingJob>(job)});
}

void CloudTest::remove(const std::string& job) {
  reconciler.apply(Changed<JobPointer>{
      std::make_shared<api::TrainingJob>(api::TrainingJob{{.ns = "team", .uid = job}}), true});
}

std::string CloudTest::addNode(const std::string& pool, const std::string& zone, Labels labels,
                               std::optional<Duration> lifetime) {
  const planner::Pool& facts = pools_.at(pool + "-uid");
  labels.insert(facts.nodeLabels.begin(), facts.nodeLabels.end());
  if (facts.isFlexStart()) labels[api::kFlexStartLabel] = "true";
  const auto shared = std::make_shared<const Labels>(std::move(labels));
  std::string name = fmt::format("{}-{}", pool, ++serial_);
  Node node{
      {.name = name, .zone = zone, .ready = true, .labels = shared, .lifetime = lifetime, .created = now},
      shared,
      facts.chipsPerNode,
      true};
  if (lifetime) node.view.expiresAt = node.view.maintenanceAt = now + *lifetime;
  reconciler.apply(Changed<Node>{nodes[name] = node});
  return name;
}

void CloudTest::removeNode(const std::string& name) {
  reconciler.apply(Changed<Node>{nodes.extract(name).mapped(), true});
}

void CloudTest::grant(const std::string& job, int count) {
  const ProvisioningRequest& request = requests.at(job).second;
  for (int node = 0; node < count; ++node)
    addNode(pools_.at(request.poolUid).name, "a", {{api::kResizeRequestLabel, request.view.resizeRequest}});
}

void CloudTest::showRequest(const std::string& job, const std::function<void(RequestView&)>& change) {
  change(requests.at(job).second.view);
  reconciler.apply(Changed<ProvisioningRequest>{requests.at(job).second});
}

void CloudTest::run(Duration length) {
  for (const Time end = now + length; now < end;) {
    now += kTick;
    MetricsRead read{.at = now};
    for (const auto& [uid, entry] : reconciler.cluster().jobs().all()) {
      if (runsOn(uid) == "nothing" || !measures) continue;
      steps_[uid] += kTick / 1s;
      read.samples.emplace_back(
          uid, MetricsSample{entry.job().status.live()->number, now, steps_[uid], 1.0, 0.5, 0.5});
    }
    reconciler.apply(std::move(read));
    int rounds = 0;
    for (schedule(); reconciler.nextTick() <= now; schedule()) {
      if (++rounds > 100) throw std::logic_error("the Reconciler never comes to rest");
      for (const Batch& batch : reconciler.tick(now))
        reconciler.complete(std::visit([&](const auto& each) { return carryOut(each); }, batch), now);
    }
  }
}

void CloudTest::show(const Pod& pod, bool deleted) {
  reconciler.apply(Changed<WatchedPod>{summarize(pod), deleted});
}

void CloudTest::catchUpWithPlaceholders() {
  for (const Pod& pod : placeholdersAreShown ? std::exchange(unshown_, {}) : std::vector<Pod>{}) {
    if (pods.emplace(pod.view.name, pod).second) show(pod);
  }
  std::erase_if(pods, [&](const auto& each) {
    const bool goes =
        !each.second.placeholderFor.empty() && each.second.view.deleteTime && !placeholdersLinger;
    if (goes) show(each.second, true);
    return goes;
  });
}

// A pod that is not pinned goes to the oldest node that has room.
void CloudTest::schedule() {
  catchUpWithPlaceholders();
  for (auto& [name, pod] : pods) {
    if (pod.view.gated || pod.view.ended || !pod.view.node.empty()) continue;
    if (!pod.placeholderFor.empty() && !placeholdersAreScheduled) continue;
    const api::Attempt* attempt = pod.jobUid.empty() ? nullptr : status(pod.jobUid).live();
    const planner::Pool& pool =
        pools_.at(attempt != nullptr ? poolOfRank(attempt->placement, pod.view.rank) + "-uid"
                                     : pod.placeholderFor.str());
    for (const auto& [nodeName, node] : nodes) {
      const int free = node.chips - chipsTakenOn(nodeName, pods);
      const bool steered = attempt != nullptr && !pool.traits.unpinned
                               ? std::ranges::count(attempt->nodeNames, nodeName) > 0
                               : !node.view.held && (pod.zone.empty() || pod.zone == node.view.zone);
      if (free < pod.chips || !steered || !pool.selects(*node.labels)) continue;
      pod.view.node = nodeName;
      pod.view.started = true;
      show(pod);
      break;
    }
  }
}

void CloudTest::launch(const api::TrainingJob& job) {
  const api::Attempt& attempt = *job.status.live();
  for (int rank = 0; rank < attempt.placement.nodes; ++rank) {
    const std::string name = fmt::format("{}-{}-{}", job.meta.name, attempt.number, rank);
    const Pod pod{.ns = job.meta.ns,
                  .view = {.name = name, .attempt = attempt.number, .gated = true, .rank = rank},
                  .jobUid = job.meta.uid,
                  .jobLabel = job.meta.name,
                  .chips = attempt.placement.chipsPerPod()};
    if (pods.emplace(name, pod).second) show(pod);
  }
}

BatchResult CloudTest::carryOut(const JobBatch& batch) {
  BatchResult result{batch.object.meta.uid, batch.store ? std::optional("") : std::nullopt, true};
  for (const JobAction& action : batch.actions) {
    if (const auto* check = std::get_if<CheckPod>(&action))
      result.answers.answerTo(*check) = PodCheck{check->reservedAt, podRefusal};
    if (const auto* start = std::get_if<Launch>(&action)) {
      lastLaunch = *start;
      result.answers.launch = LaunchAnswer{start->attempt, now};
      launch(batch.object);
    }
    const auto* ungate = std::get_if<UngatePods>(&action);
    for (const std::string& name : ungate != nullptr ? ungate->names : std::vector<std::string>{}) {
      pods.at(name).view.gated = false;
      show(pods.at(name));
    }
    const auto* stop = std::get_if<StopAttempt>(&action);
    for (const std::string& name : stop != nullptr ? stop->names : std::vector<std::string>{}) {
      PodView& view = pods.at(name).view;
      view.ended = view.exited = true;
      view.exitCode = 0;
      view.exitTime = view.deleteTime = now;
      show(pods.at(name));
    }
  }
  return result;
}

void CloudTest::setPlaceholders(const PoolBatch& batch, const SetPlaceholders& change) {
  for (const Placeholder& each : change.remove) {
    if (!pods.contains(each.name) || pods.at(each.name).uid != each.uid) continue;
    pods.at(each.name).view.deleteTime = now;
    show(pods.at(each.name));
  }
  for (const NewPlaceholder& each : change.create) {
    const Pod pod{.ns = "own",
                  .uid = fmt::format("uid-{}", ++serial_),
                  .view = {.name = each.name},
                  .placeholderFor = batch.object.meta.uid,
                  .zone = each.zone,
                  .chips = batch.pool.chipsPerNode};
    if (!placeholdersAreShown) {
      unshown_.push_back(pod);
    } else if (pods.emplace(each.name, pod).second) {
      show(pod);
    }
  }
}

BatchResult CloudTest::carryOut(const PoolBatch& batch) {
  BatchResult result{batch.object.meta.uid, batch.store ? std::optional("") : std::nullopt, true};
  for (const PoolAction& action : batch.actions) {
    if (const auto* change = std::get_if<SetPlaceholders>(&action)) setPlaceholders(batch, *change);
    if (std::holds_alternative<CheckPool>(action))
      result.answers.poolCheck =
          PoolCheck{now, batch.object.meta.generation,
                    batch.pool.isGke() && !batch.pool.traits.unpinned ? placeholderRefusal : ""};
    if (const auto* hold = std::get_if<HoldNodes>(&action)) {
      for (const std::string& name : hold->names) {
        nodes.at(name).view.held = hold->held;
        nodes.at(name).view.shielded = hold->shielded;
        reconciler.apply(Changed<Node>{nodes.at(name)});
        ++nodeEdits;
      }
    }
    const auto* create = std::get_if<CreateRequest>(&action);
    if (create != nullptr && create->jobUid == refusedJob) {
      result.answers.refusedRequests.push_back({.name = create->name, .failure = "forbidden"});
      ++requestsMade;
    } else if (create != nullptr) {
      const RequestView view{create->job.ns, create->name, create->name,
                             fmt::format("gke-{}", ++requestsMade)};
      requests[create->jobUid] = {*create, {create->name, result.uid, create->jobUid, view}};
      reconciler.apply(Changed<ProvisioningRequest>{requests.at(create->jobUid).second});
    }
    if (const auto* cancel = std::get_if<DeleteRequest>(&action)) {
      std::erase_if(requests,
                    [&](const auto& each) { return each.second.first.name == cancel->request.name; });
      reconciler.apply(Changed<ProvisioningRequest>{{cancel->request.name}, true});
    }
  }
  return result;
}

const api::JobStatus& CloudTest::status(const std::string& job) const {
  return reconciler.cluster().jobs().find(job)->job().status;
}

const api::PoolStatus& CloudTest::poolStatus(const std::string& pool) const {
  return reconciler.cluster().pools().at(pool + "-uid").resource().status;
}

std::string CloudTest::runsOn(const std::string& job) const {
  const api::Attempt* live = status(job).live();
  return live != nullptr && live->runningTime && !live->end ? live->placement.pool : "nothing";
}

std::string CloudTest::requestOf(const std::string& job) const {
  return status(job).capacityRequest ? status(job).capacityRequest->placement.pool : "nothing";
}

std::string CloudTest::condition(const api::Conditions& conditions, const char* type) {
  const api::Condition* found = api::findCondition(conditions, type);
  return found == nullptr ? "" : found->reason + ": " + found->message;
}

std::vector<std::string> CloudTest::placeholders() const {
  std::vector<std::string> found;
  for (const auto& [name, pod] : pods) {
    if (!pod.placeholderFor.empty())
      found.push_back(pod.view.node.empty() ? "pending in " + pod.zone : pod.view.node.str());
  }
  std::ranges::sort(found);
  return found;
}

}  // namespace trimtab::core
