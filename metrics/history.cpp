#include "metrics/history.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <deque>
#include <future>
#include <set>

#include <fmt/core.h>

#include "base/text.h"

namespace trimtab::metrics {
namespace {

constexpr int kStepsWanted = 2016;  // five minutes each, over a week
constexpr int kStepsAPiece = 96;
constexpr std::size_t kPiecesAtOnce = 3;  // Prometheus gives each query one core
// The last sample stands for the time until the next scrape would have come.
constexpr Duration kLastSampleLasts = 150s;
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

// Returns a query for the time of each chip's last sample. Prometheus is slow to answer it.
std::string lastSamples(const Source& source, const std::string& perChip) {
  return fmt::format("max by (job, {}, {}) ({})", holderLabels(source), kChipLabels,
                     withNode(source, fmt::format("timestamp({})", perChip)));
}

// Prometheus takes most of a report's time, so arithmetic comes after the chips are gathered. Each "or"
// copies all that is on its left, so the largest part comes last.
std::string historyQuery(const Prometheus& prometheus, const Source& source) {
  const auto select = [&](const char* metric) { return prometheus.select(metric, source.matchers); };
  std::vector<std::string> parts;
  if (source.everyChip != nullptr)
    parts.push_back(tagged("present", lastSamples(source, select(source.everyChip))));
  // Some GPUs report only the first gauge, and partitioned ones only the second. TPUs number their chips
  // differently in each, so the second counts only for a holder that has none of the first.
  // A whole GPU that has only the second is rare, and is counted in the quick way.
  const bool isGpu = source.family == api::Family::Gpu;
  const std::string second = select(source.compute.metric);
  const std::string exact = isGpu ? prometheus.select(source.compute.metric, R"(GPU_I_ID!="")") : second;
  parts.push_back(tagged("heldBySecond", lastSamples(source, exact)));
  if (isGpu) parts.push_back(tagged("chips", byHolder("count", source, second)));
  for (const auto& [reading, gauge] :
       {std::pair("busy", source.busy), std::pair("compute", source.compute)}) {
    const std::string valid = fmt::format("{} >= 0 <= {}", select(gauge.metric), gauge.full);
    parts.push_back(tagged(reading, fmt::format("{} / {}", byHolder("avg", source, valid), gauge.full)));
  }
  parts.push_back(tagged("memory", memoryShare(prometheus, source) + " >= 0 <= 1"));
  parts.push_back(tagged("held", lastSamples(source, select(source.busy.metric))));
  return join(parts, " or ");
}

// Reads the steps of the span from `first` on, as many as make a piece.
Result<std::vector<Series>> readPiece(const Prometheus& prometheus, const Span& span, int first) {
  std::vector<Series> piece;
  for (const Source& source : allSources()) {
    auto read =
        prometheus.queryRange(historyQuery(prometheus, source), span.start + span.step * (first + 1),
                              span.start + span.step * std::min(span.steps, first + kStepsAPiece), span.step);
    if (!read) return fail(read.error());
    std::ranges::move(*read, std::back_inserter(piece));
  }
  return piece;
}

Holder holderOf(const Labels& labels) {
  Holder holder{attributionOf(labels), "", valueOf(labels, "modelName") + valueOf(labels, "model")};
  for (const char* name : kNodeLabels) {
    if (holder.node.empty()) holder.node = valueOf(labels, name);
  }
  return holder;
}

// Returns nothing for a time outside the span.
std::optional<int> stepAt(const Span& span, Time time) {
  const auto step = std::lround(inSeconds(time - span.start) / inSeconds(span.step)) - 1;
  return step >= 0 && step < span.steps ? std::optional(static_cast<int>(step)) : std::nullopt;
}

void addReading(History& history, const Series& series, const Span& span) {
  const std::string reading = valueOf(series.labels, "reading");
  auto& moments = history.holders[holderOf(series.labels)];
  const std::map<std::string, float Moment::*> shares{
      {"busy", &Moment::busy}, {"compute", &Moment::compute}, {"memory", &Moment::memory}};
  float Moment::* share = shares.contains(reading) ? shares.at(reading) : nullptr;
  for (const auto& [time, value] : series.points) {
    const auto step = stepAt(span, time);
    if (!step || !std::isfinite(value)) continue;
    if (share != nullptr) moments[*step].*share = static_cast<float>(value);
    if (share == nullptr) moments[*step].chips = static_cast<int>(std::clamp(value, 0.0, 1e6));
  }
}

std::string chipOf(const Labels& labels) {
  std::string chip;
  for (const std::string& name : split(kChipLabels, ',')) chip += valueOf(labels, trim(name)) + "\n";
  return chip;
}

// Managed Prometheus does not mark a series as ended, so one lingers for five minutes after its chip has gone
// to another pod, or its node has gone. Only an exporter's newest series of each chip counts, and only while
// it is fresh. Two exporters may report one chip.
void countChips(std::map<Holder, std::map<int, Moment>>& holders, const std::vector<Series>& piece,
                const std::string& reading, const Span& span) {
  std::map<std::string, std::vector<const Series*>> byExportersChip;
  for (const Series& series : piece) {
    const Labels& labels = series.labels;
    if (valueOf(labels, "reading") == reading)
      byExportersChip[join({valueOf(labels, "job"), valueOf(labels, "instance"), chipOf(labels)}, "\n")]
          .push_back(&series);
  }
  std::map<Holder, std::map<int, std::set<std::string>>> chips;
  for (const auto& [key, rivals] : byExportersChip) {
    std::map<Time, double> newest;
    for (const Series* series : rivals) {
      for (const auto& [time, sampled] : series->points) newest[time] = std::max(newest[time], sampled);
    }
    for (const Series* series : rivals) {
      Holder holder = holderOf(series->labels);
      if (reading == "present") holder.pod = {};
      auto& its = chips[holder];
      const std::string chip = chipOf(series->labels);
      for (const auto& [time, sampled] : series->points) {
        const auto step = stepAt(span, time);
        if (!step) continue;
        std::set<std::string>& current = its[*step];
        if (sampled == newest[time] && sampled > inSeconds((time - kLastSampleLasts).time_since_epoch()))
          current.insert(chip);
      }
    }
  }
  for (const auto& [holder, steps] : chips) {
    auto& moments = holders[holder];
    for (const auto& [step, current] : steps) moments[step].chips = static_cast<int>(current.size());
  }
}

void addPiece(History& history, const std::vector<Series>& piece, const Span& span) {
  for (const Series& series : piece) {
    const std::string reading = valueOf(series.labels, "reading");
    if (!reading.starts_with("held") && reading != "present") addReading(history, series, span);
  }
  for (const char* reading : {"heldBySecond", "held"}) countChips(history.holders, piece, reading, span);
  countChips(history.nodes, piece, "present", span);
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
  if (span.step == 1s) return span;
  Time start = span.start;
  Time end = span.end();
  for (const bool earliest : {true, false}) {
    const auto atEdge = prometheus.query(anyChip(prometheus, std::nullopt), earliest ? start : end);
    if (!atEdge) return fail(atEdge.error());
    if (!atEdge->empty()) continue;
    // The edge is usually near, and a search of the whole span reads every sample.
    const Duration near = (end - start) / 16;
    auto edge = edgeOfData(prometheus, {earliest ? start : end - near, near, 1}, earliest);
    if (edge && !*edge) edge = edgeOfData(prometheus, {start, end - start, 1}, earliest);
    if (!edge) return fail(edge.error());
    if (!*edge) break;
    if (earliest) start = (*edge)->start;
    if (!earliest) end = std::min(end, (*edge)->end() + kLastSampleLasts);
  }
  return start == span.start && end == span.end() ? span : spanOf(end, end - start);
}

Result<History> readHistory(const Prometheus& prometheus, const Span& span,
                            const std::function<void(double)>& onProgress) {
  const int pieces = (span.steps + kStepsAPiece - 1) / kStepsAPiece;
  const auto read = [&](int piece) { return readPiece(prometheus, span, piece * kStepsAPiece); };
  History history;
  std::deque<std::future<Result<std::vector<Series>>>> pending;
  for (int asked = 0, done = 0; done < pieces; ++done) {
    while (asked < pieces && pending.size() < kPiecesAtOnce)
      pending.push_back(std::async(std::launch::async, read, asked++));
    const auto piece = pending.front().get();
    pending.pop_front();
    if (!piece) return fail(piece.error());
    addPiece(history, *piece, span);
    if (onProgress) onProgress(static_cast<double>(done + 1) / pieces);
  }
  return history;
}

}  // namespace trimtab::metrics
