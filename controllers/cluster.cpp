// Takes in each change as it comes, at a cost that does not grow with the cluster, and notes how far it puts
// the books behind.
#include "controllers/cluster.h"

namespace trimtab::controllers {

Cluster::Cluster(kube::Client& client, Mailbox& mailbox, Scope scope, OnGone onGone)
    : scope_(std::move(scope)),
      onGone_(std::move(onGone)),
      jobFeed_(client, kube::pathOf(api::kApiVersion, "trainingjobs"), mailbox,
               [](const Json& object) {
                 return std::make_shared<const api::TrainingJob>(api::parseTrainingJob(object));
               },
               {[this](std::deque<JobPointer> all) { jobsListed(std::move(all)); },
                [this](JobPointer job, bool deleted) { jobChanged(std::move(job), deleted); }}),
      poolCache_(client, kube::pathOf(api::kApiVersion, "acceleratorpools"), mailbox,
                 api::parseAcceleratorPool,
                 [this](const auto& before, const auto& after) { poolChanged(before, after); }),
      pods_(client, mailbox,
            [this](const Tenant* before, const Tenant* after) {
              if (before != nullptr) podChanged(*before);
              if (after != nullptr) podChanged(*after);
            }),
      nodeCache_(client, kube::pathOf("v1", "nodes"), mailbox, parseNode,
                 [this](const auto& before, const auto& after) { nodeChanged(before.get(), after.get()); }),
      surroundings_(client, mailbox, scope_.ownNamespace, [this] { pacer_.note(Lag::Misleading); }) {}

bool Cluster::synced() const {
  return jobFeed_.synced() && poolCache_.synced() && pods_.synced() && nodeCache_.synced() &&
         surroundings_.synced();
}

void Cluster::jobsListed(std::deque<JobPointer> all) {
  std::set<std::string> gone;
  for (const auto& [uid, entry] : jobs_.all()) gone.insert(uid);
  for (const JobPointer& job : all) gone.erase(job->meta.uid);
  for (const std::string& uid : gone) dropJob(*jobs_.find(uid));
  for (; !all.empty(); all.pop_front()) jobChanged(std::move(all.front()), false);
}

void Cluster::jobChanged(JobPointer job, bool deleted) {
  if (!scope_.covers(job->meta.space)) return;
  JobEntry* known = jobs_.find(job->meta.uid);
  if (deleted || job->meta.deleted) {
    if (known != nullptr) dropJob(*known);
    return;
  }
  JobEntry& entry = known != nullptr ? *known : jobs_.add(job->meta.uid);
  entry.tracked.watched(std::move(job));
  const auto before = known != nullptr ? claimsOf(entry.job()) : std::vector<lifecycle::Claim>();
  if (!entry.tracked.catchUp()) return;
  pacer_.note(claimsOf(entry.job()) == before ? Lag::Slight : Lag::Misleading);
  jobs_.wake(entry);
}

void Cluster::dropJob(JobEntry& entry) {
  onGone_.job(entry.job());
  promisedQuota_.clear();
  jobs_.remove(entry);
  pacer_.note(Lag::Misleading);
}

void Cluster::amend(JobEntry& entry, const Task& change) {
  const auto before = claimsOf(entry.job());
  change();
  if (entry.tracked.catchUp()) pacer_.note(Lag::Slight);
  if (claimsOf(entry.job()) != before) pacer_.note(Lag::Misleading);
  jobs_.wake(entry);
}

void Cluster::noteDecision(const JobEntry& entry, const std::vector<lifecycle::Claim>& before, Time now) {
  const auto after = claimsOf(entry.job());
  if (after == before) return;
  for (const lifecycle::Claim& claim : after) {
    const auto pool = poolsByName_.find(claim.placement.pool);
    if (pool == poolsByName_.end()) continue;
    pool->second->book->enter(claim);
    noteIdleRate(*pool->second, now);
  }
  promisedQuota_[entry.job().meta.space].insert(&entry);
  pacer_.note(lifecycle::onlyFirmsUp(before, after) ? Lag::Slight : Lag::Misleading);
}

void Cluster::poolChanged(const PoolPointer& before, const PoolPointer& after) {
  if (after && !after->meta.deleted) {
    PoolEntry& entry = pools_[after->meta.uid];
    entry.tracked.watched(after);
    // A busy pool is looked at again when its batch ends.
    if (!entry.tracked.catchUp()) return;
  } else if (const auto gone = pools_.extract((after ? after : before)->meta.uid)) {
    onGone_.pool(gone.mapped().tracked.resource());
    poolsByName_.clear();
    sights_.clear();
  }
  notePoolChange();
}

void Cluster::notePoolChange() {
  poolsChanged_ = true;
  pacer_.note(Lag::Misleading);
}

void Cluster::nodeChanged(const Node* before, const Node* after) {
  const std::string& name = (after != nullptr ? after : before)->view.name;
  if (after != nullptr) {
    nodesByName_[name] = after;
  } else if (nodesByName_.contains(name) && nodesByName_.at(name) == before) {
    nodesByName_.erase(name);
  }
  if (before != nullptr && after != nullptr && before->sameAs(*after)) return;
  changedNodes_.insert(name);
  pacer_.note(Lag::Misleading);
}

void Cluster::podChanged(const Tenant& tenant) {
  if (tenant.own) {
    JobEntry* entry = jobs_.find(tenant.own->jobUid);
    pacer_.note(entry != nullptr ? Lag::Slight : Lag::Misleading);
    if (entry != nullptr) jobs_.wake(*entry);
  }
  if (tenant.ended) return;
  for (const auto& [name, entry] : poolsByName_) {
    if (entry->book->node(tenant.node) != nullptr && !(tenant.own && claimAccountsFor(*tenant.own, name)))
      pacer_.note(Lag::Misleading);
  }
}

}  // namespace trimtab::controllers
