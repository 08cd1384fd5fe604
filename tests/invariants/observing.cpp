// Turns what the watches have delivered into observations, as controllers/cluster.cpp does.
#include "tests/invariants/operator_model.h"
#include "tests/invariants/trainer_model.h"

namespace trimtab::invariants {

void Operator::deliverWatches() {
  podWatch_.publish(truth_.pods, ailments_.pods, truth_.now);
  nodeWatch_.publish(truth_.machines, ailments_.nodes, truth_.now);
  jobWatch_.publish(truth_.jobs, ailments_.jobs, truth_.now);
  for (const auto& [uid, job] : jobWatch_.seen()) {
    JobEntry& entry = jobs_[uid];
    if (std::exchange(entry.delivered, job.stored) != job.stored) entry.tracked.watched(job.stored);
    entry.tracked.catchUp();
  }
}

void Operator::readProfile() {
  const auto ails = [&](Fault::Kind kind) {
    return truth_.now < ailments_.readingsUntil && ailments_.readings == kind;
  };
  if (truth_.now < profileAt_ || ails(Fault::Kind::StaleReadings)) return;
  profileAt_ = truth_.now + tuning_.profileInterval;
  metricsError_ = ails(Fault::Kind::PrometheusDown) ? "connection refused" : "";
  for (auto& [uid, entry] : jobs_) {
    const api::Attempt* live = entry.tracked.resource().status.live();
    if (live == nullptr) continue;
    entry.reading = measure(truth_, uid, live->number);
    if (ails(Fault::Kind::MissingReadings)) entry.reading = {.attempt = live->number, .at = truth_.now};
    if (ails(Fault::Kind::EarlierReadings)) --entry.reading->attempt;
    if (!metricsError_.empty()) entry.reading.reset();
  }
}

void Operator::sortIntoPool(const std::string& name, PoolEntry& entry) const {
  entry.nodes.clear();
  entry.placeholders.clear();
  entry.spentPlaceholders.clear();
  for (const Machine& machine : nodeWatch_.seen()) {
    if (machine.node && machine.pool == name) entry.nodes.push_back(*machine.node);
  }
  for (const Pod& pod : podWatch_.seen()) {
    const auto host = std::ranges::find(entry.nodes, pod.view.node, &lifecycle::NodeView::name);
    if (pod.owner == name && !pod.view.deleteTime) {
      const bool spent = pod.view.ended || (host != entry.nodes.end() && host->held);
      (spent ? entry.spentPlaceholders : entry.placeholders).push_back(pod);
    }
    if (host == entry.nodes.end() || !pod.isWorkload()) continue;
    const api::Attempt* live =
        jobs_.contains(pod.owner) ? jobs_.at(pod.owner).tracked.resource().status.live() : nullptr;
    if (live != nullptr && live->number == pod.view.attempt) continue;
    host->foreignPods = true;
    host->foreignChips += pod.chips;
  }
}

void Operator::writeBook(const std::string& name) {
  std::vector<lifecycle::Claim> claims;
  for (const auto& [uid, job] : jobs_) {
    for (lifecycle::Claim& claim : lifecycle::claimsOf(job.tracked.resource())) {
      if (claim.placement.pool == name) claims.push_back(std::move(claim));
    }
  }
  PoolEntry& entry = pools_.at(name);
  entry.book.emplace(truth_.pools.at(name).facts, entry.releases.correct(entry.nodes), claims,
                     lifecycle::shortageOf(entry.tracked.resource().status, entry.cloud, truth_.now));
}

lifecycle::JobObservation Operator::observe(const JobEntry& entry) const {
  lifecycle::JobObservation seen{
      .pools = sights_, .reading = entry.reading, .metricsError = metricsError_, .podCheck = entry.podCheck};
  const std::vector<Machine>& machines = nodeWatch_.seen();
  for (const Pod& pod : podWatch_.seen()) {
    if (pod.owner != entry.tracked.resource().meta.uid) continue;
    lifecycle::PodView& view = seen.pods.emplace_back(pod.view);
    const auto host = std::ranges::find(machines, view.node, &Machine::name);
    const bool listed = host != machines.end() && host->node;
    view.nodeGone = !view.node.empty() && !listed;
    view.nodeDown = listed && !host->node->ready;
  }
  return seen;
}

}  // namespace trimtab::invariants
