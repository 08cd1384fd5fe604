#include "controllers/status_calls.h"

#include <nlohmann/json.hpp>

#include "base/log.h"
#include "clients/kube/events.h"

namespace trimtab::controllers {

StatusCalls::StatusCalls(const Connections& connections, const char* kind, const char* plural,
                         const api::Meta& meta)
    : to_(connections),
      kind_(kind),
      plural_(plural),
      meta_(meta),
      subject_(fmt::format("{} {}{}{}", kind, meta.ns, meta.ns.empty() ? "" : "/", meta.name)) {}

std::optional<std::string> StatusCalls::store(Json status) const {
  auto stored = to_.client.store(
      kube::pathOf(api::kApiVersion, plural_, meta_.ns, meta_.name) + "/status",
      {{"apiVersion", api::kApiVersion},
       {"kind", kind_},
       {"metadata", {{"name", meta_.name}, {"uid", meta_.uid}, {"resourceVersion", meta_.resourceVersion}}},
       {"status", std::move(status)}});
  if (stored) return std::move(*stored);
  // If an edit or a deletion came first, the watch will bring it.
  const bool overtaken = stored.failedWith(409) || stored.failedWith(404);
  log::write(overtaken ? log::Level::Debug : log::Level::Warning,
             fmt::format("{}: cannot store its status: {}", subject_, stored.error().message));
  if (!overtaken) to_.exporter.countError("kubernetes");
  return std::nullopt;
}

void StatusCalls::record(const core::Notice& notice) const {
  log::info("{}: {}: {}", subject_, notice.reason, notice.message);
  const auto recorded =
      kube::recordEvent(to_.client, {api::kApiVersion, kind_, meta_.ns, meta_.name, meta_.uid}, "trimtab",
                        notice.warning, notice.reason, notice.message);
  if (!recorded) log::warning("{}: cannot record the event: {}", subject_, recorded.error().message);
}

}  // namespace trimtab::controllers
