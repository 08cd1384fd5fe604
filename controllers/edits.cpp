#include "controllers/edits.h"

#include <nlohmann/json.hpp>

namespace trimtab::controllers {

Result<> edit(kube::Client& client, const std::string& path, const std::function<Json(const Json&)>& change) {
  // Kubelets and controllers write nodes often, so a few conflicts in a row are normal.
  constexpr int kTries = 5;
  for (int tries = 1;; ++tries) {
    const auto object = client.get(path);
    if (!object) return kube::unlessGone(object);
    Json patch = change(*object);
    if (patch.is_null()) return {};
    patch["metadata"]["resourceVersion"] = textAt(*object, {"metadata", "resourceVersion"});
    const auto patched = client.patch(path, kube::Patch::Merge, patch);
    if (!patched.failedWith(409) || tries == kTries) return kube::unlessGone(patched);
  }
}

Result<> setFinalizer(kube::Client& client, const char* plural, const api::Meta& meta, const char* finalizer,
                      bool present) {
  return edit(client, kube::pathOf(api::kApiVersion, plural, meta.ns, meta.name),
              [&](const Json& object) -> Json {
                const auto stored = itemsAt(object, {"metadata", "finalizers"});
                std::vector<Json> finalizers(stored.begin(), stored.end());
                const bool had = std::erase(finalizers, Json(finalizer)) > 0;
                if (textAt(object, {"metadata", "uid"}) != meta.uid || had == present) return nullptr;
                if (present) finalizers.emplace_back(finalizer);
                return {{"metadata", {{"finalizers", finalizers}}}};
              });
}

}  // namespace trimtab::controllers
