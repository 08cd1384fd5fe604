// libFuzzer's entry for the parsers that are our own. FUZZ_PARSER chooses one.
#include <cmath>
#include <cstdlib>

#include <nlohmann/json.hpp>

#include "base/quantity.h"
#include "clients/kube/framing.h"

namespace trimtab {
namespace {

void require(bool holds) {
  if (!holds) std::abort();
}

void quantities(std::string_view text) {
  require(std::isfinite(parseQuantity(text).value_or(0)) && std::isfinite(parseCount(text).value_or(0)));
}

void durations(std::string_view text) {
  if (const auto duration = parseDuration(text))
    require(*duration >= 0s && parseDuration(formatDuration(*duration)));
  if (const auto time = parseTime(text)) require(parseTime(formatTime(*time)).value_or(*time) == *time);
}

// The events must not depend on where the pieces end.
void framing(std::string_view text) {
  const auto eventsIn = [&](std::size_t size) {
    std::vector<std::string> events;
    kube::EventFramer framer([&](const Json& event) { return !events.emplace_back(dumpJson(event)).empty(); },
                             200);
    for (std::size_t at = 0; at < text.size() && framer.feed(text.substr(at, size));) at += size;
    return std::pair(events, framer.outcome().has_value());
  };
  require(eventsIn(text.size()) == eventsIn(text.size() % 7 + 1));
}

}  // namespace
}  // namespace trimtab

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  const std::map<std::string, void (*)(std::string_view)> parsers{
      {"quantities", trimtab::quantities}, {"durations", trimtab::durations}, {"framing", trimtab::framing}};
  parsers.at(std::getenv("FUZZ_PARSER"))({data, size});
  return 0;
}
