#include <CLI/CLI.hpp>

#include "clients/http/default_bundle.h"
#include "metrics/flags.h"
#include "operator/run.h"

namespace {

using namespace trimtab;

void addDuration(CLI::App& app, const std::string& flag, Duration& value, Duration minimum,
                 const std::string& description) {
  const auto assign = [&value, flag, minimum](const std::string& text) {
    const auto parsed = parseDuration(text);
    if (!parsed) throw CLI::ValidationError(flag, parsed.error().message);
    if (*parsed < minimum) throw CLI::ValidationError(flag, "must be at least " + formatDuration(minimum));
    value = *parsed;
  };
  app.add_option_function<std::string>(flag, assign, description)
      ->type_name("DURATION")
      ->default_str(formatDuration(value))
      ->group("Timings");
}

void addConnections(CLI::App& app, Settings& settings) {
  app.add_option("--kubeconfig", settings.kubeconfig,
                 "Default: KUBECONFIG, the pod's ServiceAccount, then ~/.kube/config");
  app.add_option("--context", settings.context, "The kubeconfig context; default: the current one");
  app.add_option("--namespace", settings.ns,
                 "The namespace for the lease and placeholder pods; default: the pod's or the context's");
  app.add_option("--listen", settings.listen, "ADDRESS:PORT for /metrics, /healthz and /readyz")
      ->capture_default_str();
  metrics::addPrometheusFlags(app, settings.prometheus,
                              "Without it, only jobs whose log shows their step are rightsized");
  app.add_flag("--observe", settings.observe,
               "Run no jobs and write nothing but the lease; export what workloads waste")
      ->needs("--prometheus-url");
  app.add_option("--member", settings.members,
                 "Another cluster to run jobs in, such as {name: west, kubeconfig: FILE}; may be repeated")
      ->allow_extra_args(false)
      ->excludes("--observe");
  app.add_option("--job-namespaces", settings.namespaces, "Serve only the jobs in these; default: all")
      ->delimiter(',');
  app.add_option("--ledger-labels", settings.ledgerLabels,
                 "The ledger keeps spend by these labels. The first names a job's team")
      ->delimiter(',')
      ->expected(1, 8)
      ->capture_default_str();
  app.add_flag("--no-job-logs", settings.noLogs, "Do not read trainers' logs for their step, and keep none");
  app.add_flag("--no-preemption{false}", settings.tuning.preemption,
               "Never have a job save and make room for another");
  app.add_flag("--drain", settings.tuning.draining,
               "Have jobs save and wait, and empty the pools, before an uninstall");
  app.add_option("--discover", settings.discover.nodePools,
                 "Make AcceleratorPools of the node pools with these names; * matches anything")
      ->delimiter(',');
  app.add_option("--discover-compute-classes", settings.discover.computeClasses,
                 "Make AcceleratorPools of the GKE ComputeClasses with these names")
      ->delimiter(',');
  app.add_option("--discover-karpenter", settings.discover.karpenterNodePools,
                 "Make AcceleratorPools of the Karpenter NodePools with these names")
      ->delimiter(',');
  app.add_option("--removals-per-minute", settings.tuning.removalsPerMinute,
                 "The most nodes or slices to remove from one pool")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  app.add_option("--placeholder-image", settings.placeholderImage,
                 "For the pods that make an autoscaler bring nodes")
      ->capture_default_str();
}

void addGoogle(CLI::App& app, Settings& settings) {
  const auto add = [&](const char* flag, std::string& value, const char* description) {
    return app.add_option(flag, value, description)->group("Google Cloud")->capture_default_str();
  };
  const auto addSwitch = [&](const char* flag, bool& value, const char* description) {
    return app.add_flag(flag, value, description)->group("Google Cloud");
  };
  addSwitch("--workload-identity", settings.workloadIdentity, "Get access tokens from the metadata server")
      ->excludes(add("--google-token-file", settings.googleTokenFile,
                     "A file that holds an OAuth access token. It is read for each call"));
  add("--gke-cluster", settings.gkeCluster,
      "projects/P/locations/L/clusters/C, for discovery and for pools with scaling Operator");
  addSwitch("--refresh-prices", settings.refreshPrices,
            "Read list prices from the Cloud Billing Catalog once a day");
  addSwitch("--capacity-advice", settings.tuning.capacityAdvice,
            "Read Google's capacity advice for each spot pool once an hour; needs --gke-cluster");
  addSwitch("--prometheus-google-auth", settings.prometheusGoogleAuth,
            "Send the access token to Prometheus too");
  add("--gke-url", settings.gkeUrl, "The GKE API");
  add("--compute-url", settings.computeUrl, "The Compute Engine API");
  add("--billing-url", settings.billingUrl, "The Cloud Billing API");
  add("--metadata-url", settings.metadataUrl, "Used only with --workload-identity");
}

void addEgress(CLI::App& app, planner::Egress& egress) {
  for (const auto& [name, value, meaning] : planner::kEgressSettings) {
    app.add_option(std::string("--") + name, egress.*value, meaning)
        ->check(CLI::Range(0.0, planner::kMaxEgressSetting))
        ->group("Dollars and seconds for a checkpoint in another region")
        ->capture_default_str();
  }
}

void addTimings(CLI::App& app, Settings& settings) {
  core::Tuning& tuning = settings.tuning;
  addDuration(app, "--assumed-boot", tuning.assumptions.boot, 0s,
              "How long a new node takes to become usable");
  addDuration(app, "--assumed-startup", tuning.assumptions.startup, 0s,
              "How long a trainer takes from its start to steady training");
  addDuration(app, "--assumed-spot-lifetime", tuning.assumptions.spotLifetime, 1s,
              "The mean time between preemptions of a job on one node");
  addDuration(app, "--assumed-unneeded-time", tuning.assumptions.unneededTime, 0s,
              "How long the cluster autoscaler leaves an empty node before it removes it");
  addDuration(app, "--profile-window", tuning.assumptions.profile, 1s,
              "The time over which a measurement is averaged");
  addDuration(app, "--profile-interval", tuning.profileInterval, 100ms, "How often to query Prometheus");
  addDuration(app, "--status-interval", tuning.statusInterval, 100ms,
              "The least time between status writes that only update figures");
  addDuration(app, "--retry-delay", tuning.retryDelay, 0s,
              "The delay after a trainer's first failure, or its third attempt without progress. It doubles "
              "each time");
  addDuration(app, "--stockout-backoff", tuning.stockoutBackoff, 1s,
              "How long to avoid a pool that failed to supply nodes. It doubles each time");
  addDuration(app, "--max-backoff", tuning.maxBackoff, 1s,
              "The longest that --retry-delay and --stockout-backoff may grow to");
  addDuration(
      app, "--queue-patience", tuning.starvationTimeout, 0s,
      "How long a gang waits before chips are kept for it. After 12 times this, no later job overtakes a "
      "waiting one");
  addDuration(app, "--cloud-interval", tuning.cloudInterval, 100ms,
              "How often to poll each member cluster, and a node pool that is changing");
  addDuration(app, "--image-patience", tuning.imagePullTimeout, 0s,
              "How long an attempt may wait for its image or a Secret before it releases its nodes");
  addDuration(app, "--cordon-settle", tuning.cordonSettle, 0s,
              "How long to wait after cordoning a node before the last check for pods on it");
  addDuration(app, "--maintenance-lead", tuning.maintenanceLead, 0s,
              "How long before a node's maintenance its jobs leave");
  addDuration(app, "--metrics-delay", settings.metricsDelay, 0s,
              "Look this far back, if samples arrive over 5 minutes late");
  addDuration(app, "--observe-window", settings.observeWindow, 10s, "What the findings of --observe cover");
  addDuration(app, "--lease-duration", settings.leaseDuration, 3s,
              "How long a silent leader keeps its place");
}

}  // namespace

int main(int argc, char** argv) {
  http::skipDefaultBundle();
  CLI::App app(
      "Places TrainingJobs where they finish for the least money, and moves them when that repays itself.",
      "trimtab-operator");
  app.set_version_flag("--version", TRIMTAB_VERSION);
  Settings settings;
  std::string format = "text";
  std::string level = "info";
  const std::map<std::string, log::Level> levels{{"debug", log::Level::Debug},
                                                 {"info", log::Level::Info},
                                                 {"warning", log::Level::Warning},
                                                 {"error", log::Level::Error}};
  addConnections(app, settings);
  addGoogle(app, settings);
  app.add_option("--log-format", format, "For standard error")
      ->check(CLI::IsMember({"text", "json"}))
      ->capture_default_str();
  app.add_option("--log-level", level, "The least that is logged")
      ->check(CLI::IsMember(levels))
      ->capture_default_str();
  addEgress(app, settings.tuning.assumptions.egress);
  addTimings(app, settings);
  CLI11_PARSE(app, argc, argv);

  log::configure(format == "json" ? log::Format::Json : log::Format::Text, levels.at(level));
  const auto ran = runOperator(settings);
  if (!ran) log::error("{}", ran.error().message);
  return ran ? 0 : 1;
}
