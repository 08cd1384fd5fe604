// How each component is started.
#include <nlohmann/json.hpp>

#include "base/files.h"
#include "sandbox/components.h"

namespace trimtab::sandbox {
namespace {

using Arguments = std::vector<std::string>;

Arguments etcd(const Layout& at) {
  const std::string authority = at.path("pki/ca.crt");
  const std::string certificate = at.path("pki/server.crt");
  const std::string key = at.path("pki/server.key");
  return {at.path("bin/etcd"), "--data-dir=" + at.path("etcd"), "--logger=zap", "--log-level=warn",
          "--listen-client-urls=" + at.url("etcd"), "--advertise-client-urls=" + at.url("etcd"),
          "--listen-peer-urls=" + at.url("etcd-peer"), "--initial-advertise-peer-urls=" + at.url("etcd-peer"),
          "--initial-cluster=default=" + at.url("etcd-peer"), "--client-cert-auth",
          "--trusted-ca-file=" + authority, "--cert-file=" + certificate, "--key-file=" + key,
          "--peer-client-cert-auth", "--peer-trusted-ca-file=" + authority, "--peer-cert-file=" + certificate,
          "--peer-key-file=" + key,
          // Without it, a watch with no resourceVersion fails with 504.
          "--experimental-watch-progress-notify-interval=1s"};
}

Arguments apiServer(const Layout& at) {
  const std::string authority = at.path("pki/ca.crt");
  const std::string certificate = at.path("pki/admin.crt");
  const std::string key = at.path("pki/admin.key");
  return {at.path("bin/kube-apiserver"),
          "--bind-address=127.0.0.1",
          "--advertise-address=127.0.0.1",
          "--secure-port=" + at.port("apiserver"),
          "--endpoint-reconciler-type=none",
          "--service-cluster-ip-range=10.96.0.0/16",
          "--authorization-mode=RBAC",
          "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
          "--tls-cert-file=" + at.path("pki/server.crt"),
          "--tls-private-key-file=" + at.path("pki/server.key"),
          "--client-ca-file=" + authority,
          "--etcd-servers=" + at.url("etcd"),
          "--etcd-cafile=" + authority,
          "--etcd-certfile=" + certificate,
          "--etcd-keyfile=" + key,
          "--kubelet-certificate-authority=" + authority,
          "--kubelet-client-certificate=" + certificate,
          "--kubelet-client-key=" + key,
          "--kubelet-preferred-address-types=InternalIP",
          "--service-account-issuer=https://kubernetes.default.svc",
          "--service-account-key-file=" + at.path("pki/accounts.key"),
          "--service-account-signing-key-file=" + at.path("pki/accounts.key")};
}

Arguments controller(const Layout& at, const std::string& program, const Arguments& more = {}) {
  Arguments arguments{at.path("bin/" + program), "--kubeconfig=" + at.path("kubeconfig"),
                      "--leader-elect=false",    "--secure-port=0",
                      "--kube-api-qps=200",      "--kube-api-burst=400"};
  arguments.insert(arguments.end(), more.begin(), more.end());
  return arguments;
}

Json prometheusConfig(const Layout& at) {
  const auto target = [&](const char* server, Json labels) {
    return Json::array({{{"targets", Json::array({at.address(server)})}, {"labels", std::move(labels)}}});
  };
  // As with NVIDIA's chart, DCGM's labels are not honoured, so its workloads appear under exported_pod.
  Json config = {
      {"global", {{"scrape_interval", "1s"}}},
      {"scrape_configs",
       Json::array(
           {{{"job_name", "dcgm"},
             {"metrics_path", "/dcgm/metrics"},
             {"static_configs", target("cloud", {{"namespace", "gpu-operator"}, {"pod", "dcgm-exporter"}})}},
            {{"job_name", "tpu"},
             {"metrics_path", "/tpu/metrics"},
             {"honor_labels", true},
             {"static_configs", target("cloud", Json::object())}},
            {{"job_name", "pods"},
             {"file_sd_configs", Json::array({{{"files", Json::array({"targets/pods.json"})}}})}}})}};
  if (at.isMember()) {
    // A Prometheus that clusters share has such a label on every series.
    for (Json& job : config["scrape_configs"])
      job["relabel_configs"] = Json::array({{{"target_label", "cluster"}, {"replacement", "member"}}});
  } else {
    config["scrape_configs"].push_back(
        {{"job_name", "trimtab"}, {"static_configs", target("operator", Json::object())}});
  }
  return config;
}

}  // namespace

Result<> configureComponents(const Layout& layout, bool audit) {
  std::map<std::string, Arguments> commands{
      {"etcd", etcd(layout)},
      {"apiserver", apiServer(layout)},
      // Endpoints cannot hold loopback addresses, which is all that pods have here.
      {"controller-manager", controller(layout, "kube-controller-manager",
                                        {"--controllers=*,-endpoints-controller,-endpointslice-controller",
                                         "--flex-volume-plugin-dir=" + layout.path("run/flex"),
                                         "--root-ca-file=" + layout.path("pki/ca.crt")})},
      {"scheduler", controller(layout, "kube-scheduler")},
      {"stand-ins", {buildFolder() / "bin/trimtab-sandbox", "stand-ins", "--dir=" + layout.root()}},
      {"prometheus",
       {layout.path("bin/prometheus"), "--config.file=" + layout.path("prometheus/config.json"),
        "--storage.tsdb.path=" + layout.path("prometheus/data"),
        "--web.listen-address=" + layout.address("prometheus")}}};
  if (audit) {
    const std::string policy = layout.path("run/audit.yaml");
    const auto written =
        writeFile(policy,
                  "apiVersion: audit.k8s.io/v1\nkind: Policy\nomitStages: [RequestReceived]\n"
                  "rules: [{level: Metadata, userGroups: ['system:serviceaccounts']}]\n");
    if (!written) return written;
    commands["apiserver"].push_back("--audit-policy-file=" + policy);
    commands["apiserver"].push_back("--audit-log-path=" + layout.path("logs/audit.log"));
  }
  for (const auto& [name, arguments] : commands) {
    if (auto written = writeFile(layout.path("run/" + name + ".json"), dumpJson(arguments, 2)); !written)
      return written;
  }
  if (auto written = writeFile(layout.path("prometheus/targets/pods.json"), "[]"); !written) return written;
  return writeFile(layout.path("prometheus/config.json"), dumpJson(prometheusConfig(layout), 2));
}

}  // namespace trimtab::sandbox
