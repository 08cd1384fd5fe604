#include "operator/outside.h"

#include "base/clock.h"
#include "clients/google/gke.h"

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

}  // namespace

Result<Outside> connectOutside(const Settings& settings, const std::function<bool()>& mayWrite,
                               const std::stop_token& stop) {
  if (settings.tuning.capacityAdvice && settings.gkeCluster.empty())
    return fail("--capacity-advice needs --gke-cluster, which names the project");
  const auto token = googleToken(settings, stop);
  if (!token) return fail(token.error());
  Outside outside;
  if (!settings.gkeCluster.empty()) {
    const auto container = googleApi("--gke-url", settings.gkeUrl, *token);
    const auto compute = googleApi("--compute-url", settings.computeUrl, *token);
    if (!container || !compute) return fail((container ? compute : container).error());
    auto gke = google::connectToGke({settings.gkeCluster, *container, *compute, mayWrite, stop});
    if (!gke) return fail("--gke-cluster", gke.error());
    outside.cloud = std::move(*gke);
  }
  if (settings.refreshPrices) {
    const auto billing = googleApi("--billing-url", settings.billingUrl, *token);
    if (!billing) return fail(billing.error());
    outside.billing = *billing;
  }
  if (!settings.prometheus.url.empty()) {
    const auto prometheus = metrics::connectToPrometheus(
        settings.prometheus, settings.prometheusGoogleAuth ? *token : nullptr, stop);
    if (!prometheus) return fail(prometheus.error());
    outside.profiler = std::make_shared<metrics::Profiler>(*prometheus, settings.tuning.assumptions.profile,
                                                           settings.metricsDelay);
  }
  return outside;
}

}  // namespace trimtab
