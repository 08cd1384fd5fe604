#include "clients/kube/events.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/clock.h"
#include "base/text.h"

namespace trimtab::kube {

Result<> recordEvent(Client& client, const ObjectReference& about, const std::string& component, bool warning,
                     const std::string& reason, const std::string& message) {
  // Names that sort by time keep events from the same second in order.
  const auto nanoseconds =
      std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
  std::string stem = about.name.substr(0, 200);
  stem.erase(stem.find_last_not_of(".-") + 1);
  const std::string now = formatTime(std::chrono::floor<std::chrono::seconds>(currentTime()));
  const Json event = {{"metadata", {{"name", fmt::format("{}.{:x}", stem, nanoseconds)}}},
                      {"involvedObject",
                       {{"apiVersion", about.apiVersion},
                        {"kind", about.kind},
                        {"namespace", about.ns},
                        {"name", about.name},
                        {"uid", about.uid}}},
                      {"type", warning ? "Warning" : "Normal"},
                      {"reason", reason},
                      {"message", shorten(message, 1024)},
                      {"source", {{"component", component}}},
                      {"reportingComponent", component},
                      {"firstTimestamp", now},
                      {"lastTimestamp", now},
                      {"count", 1}};
  return client.add(pathOf("v1", "events", about.ns.empty() ? "default" : about.ns), event);
}

}  // namespace trimtab::kube
