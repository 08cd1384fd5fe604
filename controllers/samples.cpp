#include "controllers/samples.h"

#include <cmath>

namespace trimtab::controllers {
namespace {

lifecycle::Reading sampleOf(const api::TrainingJob& job, const metrics::Profile& profile,
                            const lifecycle::PodIndex& pods) {
  const int attempt = job.status.live()->number;
  std::vector<std::string> names;
  for (const lifecycle::PodInfo* pod : pods.ofJob(job.meta)) {
    if (pod->own->jobUid == job.meta.uid && pod->own->view.attempt == attempt)
      names.push_back(pod->own->view.name);
  }
  // An exporter is a DaemonSet's pod, or no pod of this cluster. A trainer's samples may outlive its pod, so
  // its name is checked too.
  const auto isExporter = [&](const api::NamespacedName& reporter) {
    const lifecycle::PodInfo* pod = pods.find(reporter);
    return (pod == nullptr || pod->daemon) && !metrics::isAttemptPodName(reporter.name);
  };
  const metrics::Figures figures = profile.of(job.meta.space, names, job.spec.progress.metric, isExporter);
  const Duration lag = figures.step ? figures.stepAge : figures.usageAge;
  lifecycle::Reading sample{.attempt = attempt,
                            .at = profile.at() - lag,
                            .stepsPerSecond = figures.stepsPerSecond,
                            .compute = figures.compute,
                            .memory = figures.memory,
                            .lag = lag,
                            .usageLag = std::max(0ms, figures.usageAge - lag)};
  if (figures.step) sample.step = std::llround(*figures.step);
  return sample;
}

}  // namespace

std::set<std::string> stepMetricsOf(const lifecycle::ClusterCache& cluster) {
  std::set<std::string> names;
  for (const lifecycle::JobEntry* entry : cluster.jobs().unfinished()) {
    const api::TrainingJob& job = entry->job();
    if (job.errors.empty() && job.status.live() != nullptr) names.insert(job.spec.progress.metric);
  }
  return names;
}

lifecycle::MetricsRead samplesOf(const metrics::Profile& profile, const lifecycle::ClusterCache& cluster) {
  lifecycle::MetricsRead read{.at = profile.at()};
  for (const lifecycle::JobEntry* entry : cluster.jobs().unfinished()) {
    const api::TrainingJob& job = entry->job();
    if (job.status.live() != nullptr)
      read.samples.emplace_back(job.meta.uid, sampleOf(job, profile, cluster.pods()));
  }
  return read;
}

}  // namespace trimtab::controllers
