#include "sandbox/deployment.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/files.h"
#include "clients/kube/client.h"
#include "sandbox/container_setup.h"
#include "sandbox/identities.h"

namespace trimtab::sandbox {

namespace {

// Unpacks the pod's Secrets, and returns the folder that stands for each mount path.
Result<Labels> mountSecrets(const Layout& layout, kube::Client& client, const Json& pod) {
  const PodConfig config([&](const std::string& path) { return client.get(path); }, kOperatorNamespace);
  Labels folders;
  for (const Json& mount : itemsAt(itemsAt(pod, {"containers"}).front(), {"volumeMounts"})) {
    const std::string name = textAt(mount, {"name"});
    const std::string& folder = folders[textAt(mount, {"mountPath"})] = layout.path("pki/mounts/" + name);
    std::filesystem::remove_all(folder);
    const auto files = config.filesOf(findItem(itemsAt(pod, {"volumes"}), "name", name));
    if (!files) return fail("cannot mount the operator's volume " + name, files.error());
    for (const auto& [file, content] : *files) {
      if (auto written = writeFile(fmt::format("{}/{}", folder, file), content); !written)
        return fail(written.error());
    }
  }
  return folders;
}

}  // namespace

Json chartValues(const Layout& layout) {
  if (layout.isMember()) return {{"mode", "Member"}};
  const std::string cloud = layout.url("cloud");
  return {{"replicaCount", 0},
          {"log", {{"format", "text"}}},
          {"prometheus", {{"url", layout.url("prometheus")}}},
          {"google",
           {{"cluster", kCluster},
            {"workloadIdentity", true},
            {"endpoints", {{"gke", cloud}, {"compute", cloud}, {"metadata", cloud}, {"billing", cloud}}}}},
          {"tuning",
           {{"assumed-boot", "3s"},
            {"assumed-startup", "2s"},
            {"assumed-unneeded-time", "3s"},
            {"profile-window", "5s"},
            {"profile-interval", "1s"},
            {"status-interval", "1s"},
            {"retry-delay", "1s"},
            {"stockout-backoff", "5s"},
            {"max-backoff", "10s"},
            {"queue-patience", "10s"},
            {"image-patience", "3s"},
            {"cordon-settle", "1s"},
            {"cloud-interval", "500ms"}}}};
}

Result<> followDeployment(const Layout& layout) {
  const auto config = layout.adminConfig();
  if (!config) return fail(config.error());
  kube::Client client(*config);
  const auto deployment =
      client.get(kube::pathOf("apps/v1", "deployments", kOperatorNamespace, "trimtab-operator"));
  const std::string followed = layout.path("run/operator.deployment");
  // With no API server, a pod would restart as it was.
  if (!deployment && !deployment.failedWith(404) && readFile(followed)) return {};
  if (!deployment) return fail("cannot read the chart's Deployment", deployment.error());

  const Json& pod = jsonAt(*deployment, {"spec", "template", "spec"});
  const std::string version = textAt(*deployment, {"metadata", "uid"}) + dumpJson(pod);
  const auto mounts = mountSecrets(layout, client, pod);
  if (!mounts) return fail(mounts.error());
  if (readFile(followed).value_or("") == version) return {};

  // These stand for the image, the token's mount and the pod's own address.
  Json command = {buildFolder() / "bin/trimtab-operator",
                  "--kubeconfig=" + layout.path("operator.kubeconfig")};
  for (const Json& argument : itemsAt(itemsAt(pod, {"containers"}).front(), {"args"}))
    command.push_back(textAt(argument, {}).starts_with("--listen=")
                          ? Json("--listen=" + layout.address("operator"))
                          : Json(rewritePaths(textAt(argument, {}), *mounts)));
  auto done = createOperatorIdentity(layout, kOperatorNamespace, textAt(pod, {"serviceAccountName"}));
  if (done) done = writeFile(layout.path("run/operator.json"), dumpJson(command, 2));
  return done ? writeFile(followed, version) : done;
}

}  // namespace trimtab::sandbox
