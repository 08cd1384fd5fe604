#include "operator/outside.h"

#include "base/clock.h"
#include "clients/google/gke.h"
#include "operator/members.h"

namespace trimtab {
namespace {

using Token = std::shared_ptr<http::Secret>;

Result<Token> googleToken(const Settings& settings, const std::stop_token& stop) {
  if (!settings.googleTokenFile.empty()) return http::secretInFile(settings.googleTokenFile);
  if (settings.workloadIdentity) {
    const auto server = http::connect(settings.metadataUrl);
    if (!server) return fail("--metadata-url", server.error());
    return http::workloadIdentityToken(*server, stop, currentTime);
  }
  if (settings.gkeCluster.empty() && !settings.refreshPrices && !settings.prometheusGoogleAuth)
    return nullptr;
  return fail(
      "--gke-cluster, --refresh-prices and --prometheus-google-auth need --workload-identity or "
      "--google-token-file");
}

Result<std::shared_ptr<http::HttpClient>> googleApi(const char* flag, const std::string& url,
                                                    const Token& token) {
  const auto http = http::connect(url);
  if (!http) return fail(flag, http.error());
  return http::authorized(*http, {token});
}

class Connector {
 public:
  Connector(const Settings& settings, Token token, std::function<bool()> mayWrite, std::stop_token stop)
      : settings_(settings),
        token_(std::move(token)),
        mayWrite_(std::move(mayWrite)),
        stop_(std::move(stop)) {}

  Result<ClusterServices> servicesOf(const MemberSettings& cluster) const {
    ClusterServices services;
    if (!cluster.gkeCluster.empty()) {
      const auto container =
          googleApi("--gke-url", cluster.gkeUrl.empty() ? settings_.gkeUrl : cluster.gkeUrl, token_);
      const auto compute = googleApi(
          "--compute-url", cluster.computeUrl.empty() ? settings_.computeUrl : cluster.computeUrl, token_);
      if (!container || !compute) return fail((container ? compute : container).error());
      auto gke = google::connectToGke({cluster.gkeCluster, *container, *compute, mayWrite_, stop_});
      if (!gke) return fail("--gke-cluster", gke.error());
      services.cloud = std::move(*gke);
    }
    if (cluster.prometheus.url.empty()) return services;
    const auto prometheus = metrics::connectToPrometheus(
        cluster.prometheus, cluster.prometheusGoogleAuth ? token_ : nullptr, stop_);
    if (!prometheus) return fail(prometheus.error());
    services.profiler = std::make_shared<metrics::Profiler>(*prometheus, settings_.tuning.assumptions.profile,
                                                            settings_.metricsDelay);
    return services;
  }

  Result<ClusterServices> servicesOfMember(MemberSettings member) const {
    if (!token_ && (!member.server.empty() || !member.gkeCluster.empty() || member.prometheusGoogleAuth))
      return fail(
          "server, google.cluster and prometheus.googleAuth need --workload-identity or --google-token-file");
    if (member.prometheus.url.empty() && !member.prometheus.cluster.empty()) {
      if (settings_.prometheus.url.empty())
        return fail("prometheus.cluster needs prometheus.url, or the operator's own --prometheus-url");
      const std::string label = member.prometheus.cluster;
      member.prometheus = settings_.prometheus;
      member.prometheus.cluster = label;
      member.prometheusGoogleAuth = settings_.prometheusGoogleAuth;
    }
    return servicesOf(member);
  }

 private:
  const Settings& settings_;
  Token token_;
  std::function<bool()> mayWrite_;
  std::stop_token stop_;
};

Result<kube::Config> configOf(const MemberSettings& member, const Token& token) {
  if (member.server.empty()) return kube::loadKubeconfig(member.kubeconfig, member.context);
  return kube::Config{
      .server = member.server, .authority = member.authority, .credentials = kube::bearerCredentials(token)};
}

}  // namespace

Result<Outside> connectOutside(const Settings& settings, const std::function<bool()>& mayWrite,
                               const std::stop_token& stop) {
  if (settings.tuning.capacityAdvice && settings.gkeCluster.empty())
    return fail("--capacity-advice needs --gke-cluster, which names the project");
  const auto token = googleToken(settings, stop);
  if (!token) return fail(token.error());
  const auto members = parseMembers(settings.members);
  if (!members) return fail(members.error());
  Outside outside;
  if (settings.refreshPrices) {
    const auto billing = googleApi("--billing-url", settings.billingUrl, *token);
    if (!billing) return fail(billing.error());
    outside.billing = *billing;
  }
  const auto keep = [&](const std::string& name, const ClusterServices& services) {
    outside.services[name] = services;
    return controllers::ClusterAccess{name, services.cloud.get(), services.profiler.get()};
  };
  const Connector connector(settings, *token, mayWrite, stop);
  const auto local = connector.servicesOf({.gkeCluster = settings.gkeCluster,
                                           .prometheus = settings.prometheus,
                                           .prometheusGoogleAuth = settings.prometheusGoogleAuth});
  if (!local) return fail(local.error());
  outside.local = keep(std::string(api::kLocalCluster), *local);
  for (const MemberSettings& member : *members) {
    const auto services = connector.servicesOfMember(member);
    if (!services) return fail("--member " + member.name, services.error());
    outside.members.push_back(
        {keep(member.name, *services), [member, secret = *token] { return configOf(member, secret); }});
  }
  return outside;
}

}  // namespace trimtab
