// libFuzzer's entry for the parsers. FUZZ_PARSER chooses one.
#include <cmath>
#include <cstdlib>

#include <nlohmann/json.hpp>

#include "base/json_sieve.h"
#include "base/quantity.h"
#include "base/yaml.h"
#include "clients/kube/framing.h"
#include "core/progress/step_tracker.h"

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

// A refusal names a line, and whatever is accepted reads back the same once it is written.
void yaml(std::string_view text) {
  const auto documents = parseYaml(std::string(text));
  if (!documents) return require(documents.error().message.starts_with("line "));
  for (const YamlDocument& document : *documents) {
    // Writing replaces invalid UTF-8, so such a document cannot come back the same.
    if (parseJson(dumpJson(document.value)).value() != document.value) continue;
    const auto again = parseYaml(dumpYaml(document.value));
    require(again ? again->size() == 1 && again->front().value == document.value
                  : again.error().message.find("more than") != std::string::npos);
  }
}

// The reader agrees with the library's own, and sifting does not change what is accepted.
void json(std::string_view text) {
  const Json expected = Json::parse(text, nullptr, false);
  const auto whole = parseJson(text);
  require(whole ? *whole == expected : expected.is_discarded());
  const auto onItem = [](const Json& item) { require(item.is_structured() && parseJson(dumpJson(item))); };
  require(siftJson(text, {"skip", onItem, "items", text.size() % 2 + 1}).has_value() == whole.has_value());
}

// Whatever a trainer prints, its reading is a possible one.
void logs(std::string_view text) {
  progress::StepTracker tracker({.pattern = text.size() % 4 == 0 ? "step (.*)" : "", .window = 1min});
  for (const std::size_t end : {text.size() / 2, text.size()}) {
    const progress::Reading reading = tracker.read(text.substr(0, end));
    const double speed = reading.stepsPerSecond.value_or(0);
    require(reading.step.value_or(0) >= 0 && reading.total.value_or(1) > 0 && std::isfinite(speed) &&
            speed >= 0);
  }
}

}  // namespace
}  // namespace trimtab

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  const std::map<std::string, void (*)(std::string_view)> parsers{{"quantities", trimtab::quantities},
                                                                  {"durations", trimtab::durations},
                                                                  {"framing", trimtab::framing},
                                                                  {"yaml", trimtab::yaml},
                                                                  {"json", trimtab::json},
                                                                  {"logs", trimtab::logs}};
  parsers.at(std::getenv("FUZZ_PARSER"))({data, size});
  return 0;
}
