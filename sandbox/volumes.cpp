#include "sandbox/volumes.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/log.h"

namespace trimtab::sandbox {

std::string diskTypeOf(kube::Client& client, const Json& claim) {
  const std::string name = textAt(claim, {"spec", "storageClassName"});
  if (name.empty()) return "";
  const Json storageClass =
      client.get(kube::pathOf("storage.k8s.io/v1", "storageclasses", "", name)).value_or(Json());
  if (textAt(storageClass, {"provisioner"}) != "pd.csi.storage.gke.io") return "";
  const std::string type = textAt(storageClass, {"parameters", "type"});
  return type.empty() ? "pd-standard" : type;
}

void provisionVolume(kube::Client& client, const Layout& layout, const Json& claim) {
  if (!textAt(claim, {"spec", "volumeName"}).empty()) return;
  // GKE's disk driver refuses to make a file system that several nodes write.
  if (std::ranges::count(itemsAt(claim, {"spec", "accessModes"}), Json("ReadWriteMany")) > 0 &&
      !diskTypeOf(client, claim).empty())
    return;
  const Json& metadata = jsonAt(claim, {"metadata"});
  const std::string ns = textAt(metadata, {"namespace"});
  const std::string name = textAt(metadata, {"name"});
  const auto created =
      client.create(kube::pathOf("v1", "persistentvolumes"),
                    {{"metadata", {{"name", "pvc-" + textAt(metadata, {"uid"})}}},
                     {"spec",
                      {{"accessModes", jsonAt(claim, {"spec", "accessModes"})},
                       {"capacity", jsonAt(claim, {"spec", "resources", "requests"})},
                       {"storageClassName", textAt(claim, {"spec", "storageClassName"})},
                       {"claimRef", {{"namespace", ns}, {"name", name}, {"uid", textAt(metadata, {"uid"})}}},
                       {"hostPath", {{"path", layout.path(fmt::format("volumes/{}/{}", ns, name))}}}}}});
  if (!created && !created.failedWith(409))
    log::warning("volume for {}/{}: {}", ns, name, created.error().message);
}

}  // namespace trimtab::sandbox
