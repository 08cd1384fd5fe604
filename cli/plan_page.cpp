// The plan as one HTML page, with its plot in SVG and no script.
#include <algorithm>
#include <cmath>
#include <map>

#include <fmt/core.h>

#include "base/text.h"
#include "cli/plan_answer.h"

namespace trimtab::cli {
namespace {

using planner::Candidate;

constexpr const char* kHead = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Trimtab plan</title><style>
body{font:14px/1.45 system-ui,sans-serif;color:#1d2733;background:#fff;max-width:1100px;margin:28px auto;padding:0 20px}
h1{font-size:24px}h2{font-size:16px;margin:26px 0 8px}p{margin:4px 0}pre{white-space:pre-wrap}
table{border-collapse:collapse;width:100%;margin:16px 0 6px}th{text-align:left;font-size:11px;color:#5b6673}
td,th{padding:4px 10px 4px 0;border-bottom:1px solid #e1e5ea}
svg{width:100%}svg text{font-size:12px;fill:#1d2733}.grid{stroke:#e1e5ea}.deadline{stroke:#c1554d;stroke-dasharray:5 4}
.gpu{fill:#2a6fdb;stroke:#2a6fdb;color:#2a6fdb}.tpu{fill:#d9730d;stroke:#d9730d;color:#d9730d}.cpu{fill:#5b6673;stroke:#5b6673}
.other{opacity:.3;stroke:none}.choice{fill:none;stroke:#1d2733;stroke-width:2}.leader{fill:none;stroke:#aab2bd;stroke-dasharray:2 3}
</style></head><body>
)";

constexpr double kLeft = 80;
constexpr double kRight = 860;
constexpr double kTop = 20;
constexpr double kBottom = 420;

// A logarithmic axis.
struct Axis {
  double from;
  double to;
  double low = 1e300;
  double high = 0;

  void cover(double value) {
    constexpr double kRoom = 1.15;
    low = std::min(low, value / kRoom);
    high = std::max(high, value * kRoom);
  }
  bool has(double value) const { return value >= low && value <= high; }
  double at(double value) const { return std::lerp(from, to, std::log(value / low) / std::log(high / low)); }
  std::vector<double> ticks() const {
    std::vector<double> values;
    const auto digits = high / low > 1000
                            ? std::vector{1}
                            : (high / low > 8 ? std::vector{1, 2, 5} : std::vector{1, 2, 3, 4, 5, 6, 8});
    for (auto power = std::lround(std::floor(std::log10(low))); std::pow(10, power) <= high; ++power) {
      for (const int digit : digits) {
        if (const double value = digit * std::pow(10, power); has(value)) values.push_back(value);
      }
    }
    return values;
  }
};

bool isPlotted(const Candidate& each) {
  return each.rejectReason <= planner::RejectReason::TooSlow &&
         each.speed.source != api::SpeedSource::Unknown && each.costAt(each.speed.optimistic) > Money{};
}

std::string gridOf(const Axis& hours, const Axis& usd) {
  std::string svg;
  for (const double value : hours.ticks())
    svg += fmt::format(
        R"(<path class="grid" d="M{0:.1f} {1}V{2}"/><text x="{0:.1f}" y="{3}" text-anchor="middle">{4:g}</text>)",
        hours.at(value), kTop, kBottom, kBottom + 16, value);
  for (const double value : usd.ticks())
    svg += fmt::format(
        R"(<path class="grid" d="M{1} {0:.1f}H{2}"/><text x="{3}" y="{0:.1f}" dy="4" text-anchor="end">{4}</text>)",
        usd.at(value), kLeft, kRight, kLeft - 6, formatEstimate(Money::fromUsd(value)));
  return svg + fmt::format(R"(<text x="{}" y="{}" text-anchor="middle">Hours to finish</text>)",
                           (kLeft + kRight) / 2, kBottom + 36);
}

std::vector<const Candidate*> cheapestOfEachSize(const planner::Ranking& ranking) {
  std::map<std::pair<std::string, int>, const Candidate*> bySize;
  for (const Candidate& each : ranking.candidates) {
    if (!isPlotted(each)) continue;
    const Candidate*& known = bySize[{each.placement.accelerator, each.placement.chips}];
    if (known == nullptr || each.cost < known->cost) known = &each;
  }
  std::vector<const Candidate*> cheapest;
  cheapest.reserve(bySize.size());
  for (const auto& [size, each] : bySize) cheapest.push_back(each);
  return cheapest;
}

// The labels stand beside the plot, each as near to the height of its dot as the others allow.
std::string labelsOf(std::vector<const Candidate*> dots, const Axis& hours, const Axis& usd) {
  constexpr double kLine = 15;
  std::ranges::sort(dots, std::greater(), &Candidate::cost);
  std::string svg;
  double y = kTop - kLine;
  auto below = static_cast<double>(dots.size());
  for (const Candidate* each : dots) {
    const double dotY = usd.at(each->cost.usd());
    y = std::max(y + kLine, std::min(dotY, kBottom - --below * kLine));
    svg += fmt::format(
        R"(<path class="leader" d="M{:.1f} {:.1f}H{}L{} {:.1f}"/><text x="{}" y="{:.1f}" dy="4">{} × {}</text>)",
        hours.at(inHours(each->time)), dotY, kRight, kRight + 30, y, kRight + 34, y, each->placement.chips,
        escapeMarkup(each->placement.accelerator));
  }
  return svg;
}

std::string plotOf(const PlanAnswer& answer) {
  auto best = planner::bestOnEachChip(answer.ranking);
  std::erase_if(best, [](const Candidate* each) { return !isPlotted(*each); });
  if (best.empty()) return "";
  Axis hours{kLeft, kRight};
  Axis usd{kBottom, kTop};
  for (const Candidate* each : best) {
    hours.cover(inHours(each->time));
    usd.cover(each->cost.usd());
    if (each != answer.ranking.choice()) continue;
    for (const double pace : {each->speed.cautious, each->speed.optimistic}) {
      hours.cover(inHours(each->timeAt(pace)));
      usd.cover(each->costAt(pace).usd());
    }
  }
  for (const Candidate& each : answer.advice.frontier) {
    if (!isPlotted(each)) continue;
    hours.cover(inHours(each.time));
    usd.cover(each.cost.usd());
  }
  const auto dot = [&](const Candidate& each, const char* kind, int radius) {
    return fmt::format(
        R"(<circle class="{} {}" cx="{:.1f}" cy="{:.1f}" r="{}"><title>{}: {} in {}</title></circle>)",
        api::nameOf(each.placement.family()), kind, hours.at(inHours(each.time)), usd.at(each.cost.usd()),
        radius, escapeMarkup(describe(each.placement)), formatMoney(each.cost), formatDuration(each.time));
  };

  std::string svg = gridOf(hours, usd);
  if (const auto deadline = answer.job.deadline(); deadline && hours.has(inHours(*deadline - answer.now)))
    svg += fmt::format(
        R"(<path class="deadline" d="M{0:.1f} {1}V{2}"/><text x="{0:.1f}" y="14" text-anchor="middle">Deadline</text>)",
        hours.at(inHours(*deadline - answer.now)), kTop, kBottom);
  for (const Candidate* each : cheapestOfEachSize(answer.ranking)) {
    if (hours.has(inHours(each->time)) && usd.has(each->cost.usd())) svg += dot(*each, "other", 3);
  }
  svg += labelsOf(best, hours, usd);
  for (const Candidate* each : best) svg += dot(*each, "best", 5);
  const Candidate* choice = answer.ranking.choice();
  const bool choiceIsPlotted = std::ranges::count(best, choice) > 0;
  if (choiceIsPlotted) {
    const planner::Speed& speed = choice->speed;
    svg += fmt::format(
        R"(<path class="{}" d="M{:.1f} {:.1f}L{:.1f} {:.1f}"/><circle class="choice" cx="{:.1f}" cy="{:.1f}" r="9"/>)",
        api::nameOf(choice->placement.family()), hours.at(inHours(choice->timeAt(speed.optimistic))),
        usd.at(choice->costAt(speed.optimistic).usd()), hours.at(inHours(choice->timeAt(speed.cautious))),
        usd.at(choice->costAt(speed.cautious).usd()), hours.at(inHours(choice->time)),
        usd.at(choice->cost.usd()));
  }
  return fmt::format(
      R"(<h2>Cost against time</h2><p><b class="gpu">GPUs</b> and <b class="tpu">TPUs</b>. A large dot is a chip's best placement, )"
      R"(and a small one is another size; point at a dot for its figures. {}</p><svg viewBox="0 0 1100 465" role="img" aria-label="Cost against time">{}</svg>)",
      choiceIsPlotted ? "The choice has a ring, and its line is its range."
                      : "A placement that adds nothing to the bill is not shown.",
      svg);
}

std::string tableOf(const std::vector<Row>& rows) {
  std::string html;
  for (const Row& row : rows) {
    html += "<tr>";
    for (const std::string& cell : row)
      html += fmt::format("<{0}>{1}</{0}>", &row == &rows.front() ? "th" : "td", escapeMarkup(cell));
    html += "</tr>\n";
  }
  return html.empty() ? "" : "<table>" + html + "</table>\n";
}

std::string preformatted(const std::string& text) {
  std::string html = "<pre>";
  for (const std::string& line : split(text, '\n')) html += escapeMarkup(line) + "\n";
  return html + "</pre>\n";
}

}  // namespace

std::string planPage(const std::vector<PlanAnswer>& answers, const Assumed& assumed) {
  std::string html = kHead;
  for (const PlanAnswer& answer : answers) {
    html += fmt::format("<h1>Plan for {}</h1>\n", escapeMarkup(answer.job.meta.name));
    for (const std::string& line : summaryOf(answer)) html += fmt::format("<p>{}</p>\n", escapeMarkup(line));
    html += plotOf(answer) + tableOf(bestOnEachChipTable(answer)) +
            fmt::format("<p>{}</p>\n", noteOnRanges(answer)) + tableOf(ruledOutTable(answer));
    if (const std::string advice = trim(adviceText(answer.advice, answer.ranking)); !advice.empty())
      html += "<h2>Advice</h2>" + preformatted(advice);
  }
  return html + "<h2>Assumptions</h2>" + preformatted(trim(assumptionsText(assumed))) + "</body></html>\n";
}

}  // namespace trimtab::cli
