#include "metrics/history.h"

#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/core.h>

#include "base/text.h"

namespace trimtab::metrics {
namespace {

constexpr int kStepsWanted = 2016;  // five minutes each, over a week
constexpr int kStepsAPiece = 288;
constexpr std::array kNodeLabels{"instance_id", "hostname", "Hostname", "node", "instance"};

// Each chip counts once, however many exporters report it.
std::string byHolder(const char* aggregate, const Source& source, std::string perChip) {
  const bool tpu = source.family == api::Family::Tpu;
  if (tpu)
    perChip =
        fmt::format(R"~(label_replace({}, "instance_id", "$1", "accelerator_id", "(.*)-.*"))~", perChip);
  const std::string labels =
      fmt::format("{}, {}", kWorkloadLabels,
                  tpu ? "model, instance_id" : "modelName, hostname, Hostname, node, instance");
  return fmt::format("{0} by ({1}) (max by ({1}, {2}) ({3}))", aggregate, labels, kChipLabels, perChip);
}

std::string historyQuery(const Prometheus& prometheus) {
  std::vector<std::string> parts;
  for (const Source& source : allSources()) {
    const auto add = [&](const char* reading, const char* aggregate, const std::string& share) {
      parts.push_back(tagged(reading, byHolder(aggregate, source, share + " >= 0 <= 1")));
    };
    const std::string busy = shareOf(prometheus, source, source.busy);
    const std::string compute = shareOf(prometheus, source, source.compute);
    add("busy", "avg", busy);
    add("compute", "avg", compute);
    add("memory", "max", memoryShareOf(prometheus, source));
    // Partitioned GPUs have only the second, and some only the first. TPUs' series number their chips apart.
    parts.push_back(tagged("chips", byHolder("count", source, busy)));
    parts.push_back(tagged("chips", byHolder("count", source, compute)));
    if (source.everyChip != nullptr)
      parts.push_back(tagged(
          "nodeChips", byHolder("count", source, prometheus.select(source.everyChip, source.matchers))));
  }
  return join(parts, " or ");
}

Holder holderOf(const Labels& labels) {
  Holder holder{attributionOf(labels), "", valueOf(labels, "modelName") + valueOf(labels, "model")};
  for (const char* name : kNodeLabels) {
    if (holder.node.empty()) holder.node = valueOf(labels, name);
  }
  return holder;
}

void add(History& history, const Series& series, const Span& span) {
  const std::string reading = valueOf(series.labels, "reading");
  Holder holder = holderOf(series.labels);
  if (reading == "nodeChips") holder.pod = {};
  auto& moments = (reading == "nodeChips" ? history.nodes : history.holders)[holder];
  const std::map<std::string, float Moment::*> shares{
      {"busy", &Moment::busy}, {"compute", &Moment::compute}, {"memory", &Moment::memory}};
  float Moment::* share = shares.contains(reading) ? shares.at(reading) : nullptr;
  for (const auto& [time, value] : series.points) {
    const auto step = std::lround(inSeconds(time - span.start) / inSeconds(span.step)) - 1;
    if (step < 0 || step >= span.steps || !std::isfinite(value)) continue;
    Moment& moment = moments[static_cast<int>(step)];
    if (share != nullptr) moment.*share = static_cast<float>(value);
    if (share == nullptr) moment.chips = static_cast<int>(std::clamp(value, 0.0, 1e6));
  }
}

}  // namespace

Span spanOf(Time end, Duration length) {
  const Duration step =
      std::max<Duration>(1s, std::chrono::ceil<std::chrono::seconds>(length / kStepsWanted));
  const int steps = std::max(1, static_cast<int>(length / step));
  return {std::chrono::floor<std::chrono::seconds>(end) - step * steps, step, steps};
}

Result<History> readHistory(const Prometheus& prometheus, const Span& span,
                            const std::function<void(double)>& onProgress) {
  const std::string query = historyQuery(prometheus);
  History history;
  for (int first = 0; first < span.steps; first += kStepsAPiece) {
    const int end = std::min(span.steps, first + kStepsAPiece);
    const auto piece = prometheus.queryRange(query, span.start + span.step * (first + 1),
                                             span.start + span.step * end, span.step);
    if (!piece) return fail(piece.error());
    for (const Series& series : *piece) add(history, series, span);
    if (onProgress) onProgress(static_cast<double>(end) / span.steps);
  }
  return history;
}

}  // namespace trimtab::metrics
