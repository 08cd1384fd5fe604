#include "controllers/batch.h"

#include <nlohmann/json.hpp>

#include "base/log.h"

namespace trimtab::controllers {

BatchOutcome runBatch(kube::Client& client, const Batch& batch) {
  const kube::ObjectReference& about = batch.about;
  const std::string subject =
      fmt::format("{} {}{}{}", about.kind, about.space, about.space.empty() ? "" : "/", about.name);
  BatchOutcome outcome;
  if (batch.status) {
    const auto stored = client.store(
        batch.path + "/status",
        {{"apiVersion", about.apiVersion},
         {"kind", about.kind},
         {"metadata", {{"name", about.name}, {"uid", about.uid}, {"resourceVersion", batch.resourceVersion}}},
         {"status", batch.status()}});
    if (!stored) {
      // An edit or a deletion came first; the watch will bring it.
      const bool overtaken = stored.failedWith(409) || stored.failedWith(404);
      log::write(overtaken ? log::Level::Debug : log::Level::Warning,
                 fmt::format("{}: cannot store its status: {}", subject, stored.error().message));
      return {.result = fail(stored.error()), .notStored = true};
    }
    outcome.storedVersion = *stored;
    if (batch.onStored) batch.onStored();
  }

  outcome.result = batch.act();
  if (!outcome.result) log::warning("{}: {}", subject, outcome.result.error().message);
  for (const lifecycle::Event& event : batch.events) {
    log::info("{}: {}: {}", subject, event.reason, event.message);
    const auto recorded =
        kube::recordEvent(client, about, "trimtab", event.warning, event.reason, event.message);
    if (!recorded) log::warning("{}: cannot record the event: {}", subject, recorded.error().message);
  }
  return outcome;
}

}  // namespace trimtab::controllers
