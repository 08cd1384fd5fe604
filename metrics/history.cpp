#include "metrics/history.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <deque>
#include <future>

#include <fmt/core.h>

#include "base/text.h"

namespace trimtab::metrics {
namespace {

constexpr int kStepsWanted = 2016;  // five minutes each, over a week
constexpr int kStepsAPiece = 96;
constexpr std::size_t kPiecesAtOnce = 3;  // Prometheus gives each query one core
constexpr std::array kNodeLabels{"instance_id", "hostname", "Hostname", "node", "instance"};

std::string holderLabels(const Source& source) {
  return fmt::format("{}, {}", kWorkloadLabels,
                     source.family == api::Family::Tpu ? "model, instance_id"
                                                       : "modelName, hostname, Hostname, node, instance");
}

std::string withNode(const Source& source, const std::string& perChip) {
  if (source.family != api::Family::Tpu) return perChip;
  return fmt::format(R"~(label_replace({}, "instance_id", "$1", "accelerator_id", "(.*)-.*"))~", perChip);
}

// Each chip counts once, however many exporters report it.
std::string byHolder(const char* aggregate, const Source& source, const std::string& perChip) {
  return fmt::format("{0} by ({1}) (max by ({1}, {2}) ({3}))", aggregate, holderLabels(source), kChipLabels,
                     withNode(source, perChip));
}

// Measures a holder's fullest chip. Its chips are all of one model, so that is also the one with the least
// free.
std::string memoryShare(const Prometheus& prometheus, const Source& source) {
  const auto extreme = [&](const char* aggregate, const char* metric) {
    const std::string perChip = prometheus.select(metric, source.matchers);
    return fmt::format(
        "{} by ({}) ({})", aggregate, holderLabels(source),
        withNode(source, source.restIsTotal ? perChip : fmt::format("{} < {}", perChip, kDcgmNoValue)));
  };
  const std::string used = extreme("max", source.memoryUsed);
  return source.restIsTotal ? fmt::format("{} / {}", used, extreme("max", source.memoryRest))
                            : fmt::format("1 / (1 + {} / {})", extreme("min", source.memoryRest), used);
}

// Managed Prometheus does not mark a series as ended, so one lingers for five minutes after its chip has gone
// to another pod, or its node has gone. Only the newest series of each chip counts, and only while it is
// fresh.
std::string current(const std::string& perChip) {
  constexpr int kMaxAgeSeconds = 150;
  return fmt::format(
      "(timestamp({0}) >= on ({1}) group_left () max by ({1}) (timestamp({0}))) > time() - {2}", perChip,
      fmt::format("job, instance, {}", kChipLabels), kMaxAgeSeconds);
}

// Prometheus takes most of a report's time, so arithmetic comes after the chips are gathered.
std::string historyQuery(const Prometheus& prometheus) {
  std::vector<std::string> parts;
  for (const Source& source : allSources()) {
    for (const auto& [reading, gauge] :
         {std::pair("busy", source.busy), std::pair("compute", source.compute)}) {
      const std::string perChip = prometheus.select(gauge.metric, source.matchers);
      parts.push_back(tagged(
          reading,
          fmt::format("{} / {}", byHolder("avg", source, fmt::format("{} >= 0 <= {}", perChip, gauge.full)),
                      gauge.full)));
      // Partitioned GPUs report only the second gauge, and some GPUs only the first. TPUs number their chips
      // differently in each.
      parts.push_back(tagged("chips", byHolder("count", source, current(perChip))));
    }
    parts.push_back(tagged("memory", memoryShare(prometheus, source) + " >= 0 <= 1"));
    if (source.everyChip != nullptr)
      parts.push_back(
          tagged("nodeChips",
                 byHolder("count", source, current(prometheus.select(source.everyChip, source.matchers)))));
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

// Returns a query that has a value if any chip had a sample within the `window` before it, or else has one
// now.
std::string anyChip(const Prometheus& prometheus, std::optional<Duration> window) {
  std::vector<std::string> parts;
  for (const Source& source : allSources()) {
    const std::string perChip = prometheus.select(
        source.everyChip != nullptr ? source.everyChip : source.memoryUsed, source.matchers);
    for (const std::string& each : {perChip, prometheus.select(source.busy.metric, source.matchers)})
      parts.push_back(window ? fmt::format("count(last_over_time({}[{}ms]))", each, window->count())
                             : fmt::format("count({})", each));
  }
  return join(parts, " or ");
}

// Returns the earliest or the latest of the parts of this stretch that has a sample, cut again until it is
// short.
Result<std::optional<Span>> edgeOfData(const Prometheus& prometheus, Span stretch, bool earliest) {
  constexpr int kParts = 64;
  while (stretch.end() - stretch.start > 1s) {
    const Duration part = std::chrono::ceil<std::chrono::seconds>((stretch.end() - stretch.start) / kParts);
    const auto found = prometheus.queryRange(anyChip(prometheus, part), stretch.start + part,
                                             stretch.start + part * kParts, part);
    if (!found) return fail(found.error());
    if (found->empty() || found->front().points.empty()) return std::nullopt;
    const auto& points = found->front().points;
    const auto within = [&](const auto& point) { return point.first - part < stretch.end(); };
    const auto last = std::find_if(points.rbegin(), points.rend(), within);
    if (last == points.rend()) return std::nullopt;
    stretch = {(earliest ? points.front().first : last->first) - part, part, 1};
  }
  return stretch;
}

}  // namespace

Span spanOf(Time end, Duration length) {
  const Duration step =
      std::max<Duration>(1s, std::chrono::ceil<std::chrono::seconds>(length / kStepsWanted));
  const int steps = std::max(1, static_cast<int>(length / step));
  return {std::chrono::floor<std::chrono::seconds>(end) - step * steps, step, steps};
}

Result<Span> narrowToData(const Prometheus& prometheus, const Span& span) {
  // The last sample stands for the time until the next scrape would have come.
  constexpr Duration kLastSampleLasts = 150s;
  if (span.step == 1s) return span;
  Time start = span.start;
  Time end = span.end();
  for (const bool earliest : {true, false}) {
    const auto atEdge = prometheus.query(anyChip(prometheus, std::nullopt), earliest ? start : end);
    if (!atEdge) return fail(atEdge.error());
    if (!atEdge->empty()) continue;
    const auto edge = edgeOfData(prometheus, {start, end - start, 1}, earliest);
    if (!edge) return fail(edge.error());
    if (!*edge) break;
    if (earliest) start = (*edge)->start;
    if (!earliest) end = std::min(end, (*edge)->end() + kLastSampleLasts);
  }
  return start == span.start && end == span.end() ? span : spanOf(end, end - start);
}

Result<History> readHistory(const Prometheus& prometheus, const Span& span,
                            const std::function<void(double)>& onProgress) {
  const std::string query = historyQuery(prometheus);
  const int pieces = (span.steps + kStepsAPiece - 1) / kStepsAPiece;
  const auto read = [&](int piece) {
    const int first = piece * kStepsAPiece;
    return prometheus.queryRange(query, span.start + span.step * (first + 1),
                                 span.start + span.step * std::min(span.steps, first + kStepsAPiece),
                                 span.step);
  };
  History history;
  std::deque<std::future<Result<std::vector<Series>>>> pending;
  for (int asked = 0, done = 0; done < pieces; ++done) {
    while (asked < pieces && pending.size() < kPiecesAtOnce)
      pending.push_back(std::async(std::launch::async, read, asked++));
    const auto piece = pending.front().get();
    pending.pop_front();
    if (!piece) return fail(piece.error());
    for (const Series& series : *piece) add(history, series, span);
    if (onProgress) onProgress(static_cast<double>(done + 1) / pieces);
  }
  return history;
}

}  // namespace trimtab::metrics
