#include "tests/invariants/driver.h"

#include <algorithm>

#include "tests/invariants/defects.h"
#include "tests/invariants/kueue_model.h"
#include "tests/invariants/trainer_model.h"

namespace trimtab::invariants {
namespace {

using namespace core;

// The watches deliver once per tick. In between, the Reconciler may act this often on its own results.
constexpr int kMaxRoundsPerTick = 3;
constexpr int kMaxTicksInFlight = 3;
// The Reconciler's longest pause after a failed batch.
constexpr Duration kRetryPause = 10s;
// Until then, the operator takes a member that it has lost for one in which nothing happens.
constexpr Duration kTimeToNoticeCut = 20s;

WatchedPod watched(const Pod& pod) {
  const bool trainer = pod.kind == Pod::Kind::Trainer;
  return summarize({.ns = pod.ns,
                    .uid = pod.uid.empty() ? pod.view.name : pod.uid,
                    .view = pod.view,
                    .jobUid = trainer ? pod.owner : "",
                    .jobLabel = trainer ? pod.owner : "",
                    .placeholderFor = pod.kind == Pod::Kind::Placeholder ? pod.owner : "",
                    .zone = pod.zone,
                    .chips = pod.chips});
}

core::Tuning tuningFor(const Truth& truth) {
  core::Tuning tuning = quickTuning();
  if (truth.screens) tuning.shortQueue = 0;
  return tuning;
}

}  // namespace

Time Ailments::handicappedUntil() const {
  return std::max({pods.until, nodes.until, resources.until, slowUntil + kMaxTicksInFlight * kTick,
                   std::max(line.failingUntil, linkCutUntil) + kRetryPause});
}

Driver::Driver(Truth& truth, Ailments& ailments)
    : truth_(truth),
      ailments_(ailments),
      reconciler_({.tuning = tuningFor(truth),
                   .ownNamespace = kOwnNamespace,
                   .checksPools = true,
                   .members = std::vector<std::string>(truth.hasMember ? 1 : 0, kMember)}) {
  reconciler_.apply(Changed<PriorityClass>{{kUrgent, 100}});
  for (const auto& [name, cluster] : reconciler_.cluster().clusters()) clusters_.push_back(name);
  for (const std::string& cluster : clusters_) showLastingObjects(cluster);
}

void Driver::showLastingObjects(const std::string& cluster) {
  showQueues(reconciler_, cluster);
  if (cluster != truth_.clusterOfQuotas()) showWorkloads(reconciler_, cluster, {});
  reconciler_.apply(Changed<Namespace>{{kModernNamespace, {{"modern", "yes"}}}}, cluster);
  for (const char* ns : {"team", kLimitedNamespace, kQueuedNamespace})
    reconciler_.apply(Changed<Namespace>{{ns}}, cluster);
  for (const auto& [name, pool] : truth_.pools) {
    if (!pool.facts.traits.unpinned || pool.facts.spec.cluster != cluster) continue;
    const auto provisioning =
        pool.facts.isFlexStart() ? api::Provisioning::FlexStart : api::Provisioning::Standard;
    reconciler_.apply(
        Changed<ComputeClass>{
            {name, {.machineType = pool.facts.spec.machineType, .provisioning = provisioning}}},
        cluster);
  }
  reconciler_.apply(Changed<StorageClass>{{"late", true}}, cluster);
  reconciler_.apply(
      Changed<VolumeClaim>{
          {.key = std::string("team/") + kUnboundClaim, .unbound = true, .storageClass = "late"}},
      cluster);
}

void Driver::advance() {
  deliverWatches();
  if (truth_.now >= metricsAt_) {
    metricsAt_ = truth_.now + quickTuning().profileInterval;
    for (const std::string& cluster : clusters_) readMetrics(cluster);
  }
  runDueBatches();
  const bool slow = truth_.now < ailments_.slowUntil;
  for (int round = 0; round < kMaxRoundsPerTick && reconciler_.nextTick() <= truth_.now; ++round) {
    noteReservations();
    std::vector<Batch> batches = reconciler_.tick(truth_.now);
    noteReservations();
    for (Batch& batch : batches) {
      const Shown shown = shownFor(batch);
      inFlight_.push_back(
          {std::move(batch), shown, truth_.now + (slow ? truth_.roll(kMaxTicksInFlight + 1) : 0) * kTick});
    }
    if (slow) reconciler_.charge(truth_.roll(2) * 1s, truth_.now);
    runDueBatches();
  }
}

void Driver::noteReservations() {
  for (const auto& [uid, entry] : reconciler_.cluster().jobs().all()) {
    if (entry.job().status.reservation) truth_.jobs.at(uid).reservingAt = truth_.now;
  }
}

void Driver::deliverWatches() {
  Resources resources;
  for (const auto& [uid, job] : truth_.jobs) resources.jobs.push_back(job.stored);
  for (const auto& [name, pool] : truth_.pools) resources.pools.push_back(pool.stored);
  resourceWatch_.publish(std::move(resources), ailments_.resources, truth_.now);
  podWatch_.publish(truth_.pods, ailments_.pods, truth_.now);
  nodeWatch_.publish(truth_.machines, ailments_.nodes, truth_.now);

  const Resources& seen = resourceWatch_.seen();
  reconciler_.apply(Listed<JobPointer>{{seen.jobs.begin(), seen.jobs.end()}});
  reconciler_.apply(Listed<PoolPointer>{{seen.pools.begin(), seen.pools.end()}});
  workloadWatch_.publish(truth_.workloads, ailments_.resources, truth_.now);
  requestWatch_.publish(truth_.requests, ailments_.resources, truth_.now);
  for (const std::string& cluster : clusters_) {
    if (truth_.isInReach(cluster)) deliverWatches(cluster);
  }
  if (!truth_.hasMember) return;
  if (truth_.isInReach(kMember)) {
    memberPodsAsOf_ = podWatch_.asOf();
    memberNodesAsOf_ = nodeWatch_.asOf();
    reconciler_.apply(ClusterLink{.uid = "uid"}, kMember);
  } else if (truth_.now >= truth_.linkCutAt + kTimeToNoticeCut) {
    reconciler_.apply(ClusterLink{"ClusterUnreachable", "does not answer"}, kMember);
  }
}

void Driver::deliverWatches(const std::string& cluster) {
  Listed<WatchedPod> pods;
  for (const Pod& pod : podWatch_.seen()) {
    if (pod.view.cluster == cluster) pods.objects.push_back(watched(pod));
  }
  reconciler_.apply(std::move(pods), cluster);
  if (cluster == truth_.clusterOfQuotas()) {
    if (const int used = quotaUsedBy(podWatch_.seen()); std::exchange(quotaShown_, used) != used) {
      reconciler_.apply(
          Changed<ResourceQuota>{{std::string(kLimitedNamespace) + "/gpus",
                                  {{"gpus", "requests.nvidia.com/gpu", kQuotaChips, 1.0 * used}}}},
          cluster);
    }
    if (std::exchange(workloadsShown_, workloadWatch_.seen()) != workloadWatch_.seen())
      showWorkloads(reconciler_, cluster, workloadWatch_.seen());
  }
  if (std::exchange(requestsShown_[cluster], requestWatch_.seen()) != requestWatch_.seen()) {
    Listed<core::ProvisioningRequest> requests;
    for (const auto& each : requestWatch_.seen()) {
      if (truth_.clusterOf(each.pool) == cluster)
        requests.objects.push_back(
            {each.view.name, truth_.pools.at(each.pool).stored->meta.uid, each.job, each.view});
    }
    reconciler_.apply(std::move(requests), cluster);
  }
  Listed<Node> nodes;
  for (const Machine& machine : nodeWatch_.seen()) {
    const NodePool& pool = truth_.pools.at(machine.pool);
    if (machine.node && pool.facts.spec.cluster == cluster)
      nodes.objects.push_back({*machine.node, machine.labels, pool.facts.chipsPerNode, machine.node->ready});
  }
  reconciler_.apply(std::move(nodes), cluster);
}

void Driver::readMetrics(const std::string& cluster) {
  const auto ails = [&](Fault::Kind kind) {
    return truth_.now < ailments_.samplesUntil && ailments_.samples == kind;
  };
  if (ails(Fault::Kind::StaleSamples) || !truth_.isInReach(cluster)) return;
  if (ails(Fault::Kind::PrometheusDown))
    return reconciler_.apply(MetricsRead{.at = truth_.now, .error = "connection refused"}, cluster);

  MetricsRead read{.at = truth_.now};
  for (const auto& [uid, entry] : reconciler_.cluster().jobs().all()) {
    const api::Attempt* live = entry.job().status.live();
    if (live == nullptr || live->placement.cluster != cluster) continue;
    MetricsSample sample = measure(truth_, uid, live->number);
    if (ails(Fault::Kind::MissingSamples)) sample = {.attempt = live->number, .at = truth_.now};
    if (ails(Fault::Kind::EarlierSamples)) --sample.attempt;
    read.samples.emplace_back(uid, sample);
  }
  reconciler_.apply(std::move(read), cluster);
}

Shown Driver::shownFor(const Batch& batch) const {
  Shown shown{.decidedAt = truth_.now, .podsAsOf = podWatch_.asOf(), .nodesAsOf = nodeWatch_.asOf()};
  const auto* ofPool = std::get_if<PoolBatch>(&batch);
  if (truth_.hasMember && (ofPool == nullptr || ofPool->pool.spec.inMember()))
    std::tie(shown.podsAsOf, shown.nodesAsOf) = std::tie(memberPodsAsOf_, memberNodesAsOf_);
  if (const auto* job = std::get_if<JobBatch>(&batch))
    shown.sample = reconciler_.cluster().jobs().find(job->object.meta.uid)->sample;
  if (const auto* pool = std::get_if<PoolBatch>(&batch)) {
    const auto& cloud = reconciler_.cluster().pools().at(pool->object.meta.uid).cloud;
    shown.cloudAsOf = cloud ? cloud->at : Time{};
  }
  return shown;
}

// They run in any order, as the operator's workers would run them.
void Driver::runDueBatches() {
  auto due = std::ranges::partition(inFlight_, [&](const InFlight& each) { return each.runAt > truth_.now; });
  for (auto left = std::ssize(due); left > 0; --left, inFlight_.pop_back()) {
    std::iter_swap(inFlight_.end() - 1 - truth_.roll(static_cast<int>(left)), inFlight_.end() - 1);
    const InFlight& next = inFlight_.back();
    reconciler_.complete(
        std::visit([&](const auto& batch) { return carryOut(batch, next.shown); }, next.batch), truth_.now);
  }
}

// A call that is under way as the link is cut may take effect, but its reply is lost.
bool Driver::reaches(std::string_view cluster, const std::function<bool()>& call) {
  if (truth_.isInReach(cluster)) return call();
  if (truth_.now == truth_.linkCutAt && truth_.roll(2) == 0) call();
  return false;
}

template <class Batch, class Calls>
BatchResult Driver::storeAndAct(const Batch& batch, const Calls& call, const Shown& shown) {
  const api::Meta& meta = batch.object.meta;
  BatchResult result{.uid = meta.uid};
  if (batch.store) {
    if (!ailments_.line.send(truth_)) return result;
    if (truth_.versionOf(batch.object) != meta.resourceVersion) {
      ++truth_.tally["status conflict"];
      return result;
    }
    judgeStatus(truth_, batch.object, shown);
    truth_.store(batch.object);
    if (ailments_.line.losesReply(truth_)) return result;
    result.storedVersion = truth_.versionOf(batch.object);
  }
  for (const Notice& notice : batch.notices)
    truth_.note(meta.name + " " + notice.reason + ": " + notice.message);

  result.succeeded = true;
  try {
    for (const auto& action : batch.actions) result.succeeded = call(action) && result.succeeded;
  } catch (const Crash&) {
    if (batch.store) ++truth_.tally["crash between storing and acting"];
    throw;
  }
  return result;
}

BatchResult Driver::carryOut(const JobBatch& batch, const Shown& shown) {
  JobCalls calls{truth_, ailments_.line, batch.object};
  const auto call = [&](const JobAction& action) {
    const Answers before = calls.answers;
    const std::string_view cluster = clusterOf(action, batch.object.status);
    const bool done = reaches(cluster, [&] { return std::visit(calls, action); });
    if (!truth_.isInReach(cluster)) calls.answers = before;
    return done;
  };
  BatchResult result = storeAndAct(batch, call, shown);
  result.answers = calls.answers;
  return result;
}

BatchResult Driver::carryOut(const PoolBatch& batch, const Shown& shown) {
  PoolCalls calls{truth_, ailments_.line, truth_.pools.at(batch.pool.name), shown, batch};
  const auto call = [&](const PoolAction& action) {
    // These go to the cloud, or to the local cluster.
    const bool direct = std::holds_alternative<DescribeNodePool>(action) ||
                        std::holds_alternative<AddNodes>(action) ||
                        std::holds_alternative<SetFinalizer>(action);
    return reaches(direct ? api::kLocalCluster : batch.pool.spec.cluster,
                   [&] { return std::visit(calls, action); });
  };
  BatchResult result = storeAndAct(batch, call, shown);
  result.answers.poolCheck = calls.check;
  if (calls.cloud) reconciler_.apply(CloudRead{result.uid, *calls.cloud});
  return result;
}

BatchResult Driver::carryOut(const CleanupBatch& /*batch*/, const Shown& /*shown*/) {
  throw std::logic_error("no job or pool is ever deleted, so there is nothing to clean up");
}

}  // namespace trimtab::invariants
