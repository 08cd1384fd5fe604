// The report as one HTML page, with its charts in SVG. Its only script sorts and filters the table.
#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "base/text.h"
#include "cli/report.h"

namespace trimtab::cli {
namespace {

constexpr const char* kHead = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>Trimtab report</title><style>
body{font:14px/1.45 system-ui,sans-serif;color:#1d2733;background:#fff;max-width:1180px;margin:28px auto;padding:0 20px}
h1{font-size:24px;margin:0}h2{font-size:16px;margin:26px 0 8px}p{margin:4px 0}
.charts{display:grid;grid-template-columns:repeat(auto-fit,minmax(340px,1fr));gap:0 40px}
table{border-collapse:collapse;width:100%}th{text-align:left;font-size:11px;color:#5b6673}
td,th{padding:4px 10px 4px 0;vertical-align:top;overflow-wrap:anywhere}
#entries tbody{border-top:1px solid #e1e5ea}#entries td:nth-child(n+3),#entries th{white-space:nowrap}
.advice td{color:#5b6673;padding-top:0}.number{text-align:right;white-space:nowrap}
.bar{width:45%}.bar div{height:14px;margin-top:3px;min-width:1px}
.working{background:#2a9d8f;fill:#2a9d8f}.held{background:#e9a23b;fill:#e9a23b}.unallocated{background:#c1554d;fill:#c1554d}
.key{display:inline-block;width:10px;height:10px;margin:0 5px 0 14px}svg{width:100%}svg text{font-size:12px;fill:#5b6673}
#actions{display:grid;grid-template-columns:repeat(auto-fit,minmax(260px,1fr));gap:16px;list-style:none;padding:0;margin:0}
#actions li{border:1px solid #e1e5ea;border-radius:6px;padding:10px 14px;overflow-wrap:anywhere}#actions b{display:block;font-size:20px}
#entries th button{all:unset;cursor:pointer}#entries th button:focus-visible{outline:1px solid}
th[aria-sort=ascending]:after{content:" ▲"}th[aria-sort=descending]:after{content:" ▼"}
#filter{font:inherit;padding:4px 8px;width:300px;margin-bottom:8px}.grid{stroke:#e1e5ea}
</style></head><body>
)";

// A cell that begins with a number, or with a dollar sign and a number, sorts as that number.
constexpr const char* kScript = R"(<script>
const table = document.getElementById('entries');
const keyOf = (body, column) => {
  const text = body.rows[0].cells[column].textContent;
  return column < 2 || column === 8 || column === 10 ? text : parseFloat(text.replace(/[$,]/g, '')) || 0;
};
table.querySelectorAll('th').forEach((heading, column, all) => heading.addEventListener('click', () => {
  const sign = heading.getAttribute('aria-sort') === 'descending' ? 1 : -1;
  all.forEach((each) => each.removeAttribute('aria-sort'));
  heading.setAttribute('aria-sort', sign > 0 ? 'ascending' : 'descending');
  const keyed = [...table.tBodies].map((body) => [keyOf(body, column), body]);
  keyed.sort(([left], [right]) => sign * ((left > right) - (left < right)));
  table.append(...keyed.map(([, body]) => body));
}));
document.getElementById('filter').addEventListener('input', ({target}) => {
  const words = target.value.toLowerCase().split(' ');
  for (const body of table.tBodies) {
    const text = `${body.textContent} ${body.dataset.groups}`.toLowerCase();
    body.hidden = !words.every((word) => text.includes(word));
  }
});
</script>)";

constexpr double kLeft = 80;
constexpr double kWidth = 1090;
constexpr double kHeight = 150;

std::string actionsOf(const report::Report& report) {
  constexpr std::size_t kActions = 3;
  const auto entries = entriesToShow(report);
  std::string html;
  for (const report::Entry* entry : std::span(entries).first(std::min(entries.size(), kActions))) {
    if (entry->saving() == Money{}) break;
    html += fmt::format("<li><b>Save {}</b><p>{}</p><p>{}.</p></li>", formatMoney(entry->saving()),
                        escapeMarkup(fmt::format("{} {}{}", entry->owner.kind, entry->owner.name,
                                                 entry->ns.empty() ? "" : " in " + entry->ns)),
                        escapeMarkup(entry->findings.front().advice));
  }
  return html.empty() ? "" : R"(<h2>What would save most</h2><ol id="actions">)" + html + "</ol>\n";
}

// The ticks fall on round times in UTC, and there are at most eight.
std::string timeAxisOf(const metrics::Span& span) {
  const Duration length = span.end() - span.start;
  Duration every = 56 * 24h;
  for (const Duration each : std::initializer_list<Duration>{28 * 24h, 14 * 24h, 7 * 24h, 48h, 24h, 12h, 6h,
                                                             3h, 1h, 30min, 10min, 5min, 1min, 15s, 5s}) {
    if (length / each < 8) every = each;
  }
  std::string svg;
  for (Time tick = Time(every * ((span.start.time_since_epoch() + every - 1ms) / every)); tick <= span.end();
       tick += every) {
    const std::string stamp = formatTime(tick);
    const double x = kLeft + kWidth * inSeconds(tick - span.start) / inSeconds(length);
    svg += fmt::format(
        R"(<path class="grid" d="M{0:.1f} 10V165"/><text class="date" x="{0:.1f}" y="178" text-anchor="{3}">{1}{2}</text>)",
        x, stamp.substr(0, 10), every < 24h ? " " + stamp.substr(11, every < 1min ? 8 : 5) : "",
        x > kLeft + kWidth - 60 ? "end" : "middle");
  }
  return svg;
}

std::string timelineOf(const report::Report& report) {
  constexpr std::size_t kMaxBars = 84;
  const auto& steps = report.timeline;
  const std::size_t stepsABar = (steps.size() + kMaxBars - 1) / kMaxBars;
  // In dollars an hour.
  std::vector<std::array<double, 3>> bars((steps.size() + stepsABar - 1) / stepsABar);
  for (std::size_t step = 0; step < steps.size(); ++step) {
    const std::size_t first = step - step % stepsABar;
    const double hours =
        inHours(report.span.step) * static_cast<double>(std::min(stepsABar, steps.size() - first));
    auto& bar = bars[step / stepsABar];
    bar = {bar[0] + steps[step].working.usd() / hours, bar[1] + steps[step].held.usd() / hours,
           bar[2] + steps[step].unallocated.usd() / hours};
  }
  double top = 0.01;
  for (const auto& bar : bars) top = std::max(top, bar[0] + bar[1] + bar[2]);
  // The axis ends on a round figure, whose half is round too.
  const double unit = 2 * std::pow(10, std::floor(std::log10(top / 4)));
  top = std::ceil(top / unit) * unit;

  std::string svg =
      R"(<h2>Spend per hour, by time in UTC</h2><p><i class="key working"></i>working<i class="key held"></i>held by a pod, idle)"
      R"(<i class="key unallocated"></i>held by no pod</p><svg id="timeline" viewBox="0 0 1180 185" role="img" aria-label="Spend per hour over time">)" +
      timeAxisOf(report.span);
  const double width = kWidth / static_cast<double>(bars.size());
  constexpr std::array kClasses{"working", "held", "unallocated"};
  for (std::size_t index = 0; index < bars.size(); ++index) {
    double y = 10 + kHeight;
    for (std::size_t part = 0; part < kClasses.size(); ++part) {
      const double rate = bars[index].at(part);
      y -= rate / top * kHeight;
      if (rate == 0) continue;
      svg += fmt::format(
          R"(<rect class="{}" x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}"><title>{}</title></rect>)",
          kClasses.at(part), kLeft + width * static_cast<double>(index), y, width - 1, rate / top * kHeight,
          formatRate(HourlyRate::fromUsd(rate)));
    }
  }
  for (const double share : {0.0, 0.5, 1.0})
    svg += fmt::format(R"(<text x="72" y="{:.0f}" text-anchor="end">{}</text>)", 14 + kHeight * (1 - share),
                       formatMoney(Money::fromUsd(top * share)));
  return svg + "</svg>";
}

std::string totalsOf(const report::Report& report, const std::string& key) {
  const auto totals = totalsBy(report, key);
  std::string html = fmt::format(
      R"(<section><h2>By {}</h2><table><tr><th></th><th></th><th class="number">COST</th><th class="number"><i class="key held"></i>SAVING</th></tr>)",
      escapeMarkup(key));
  for (const report::Subtotal& each : totals) {
    const auto share = [](Money part, Money whole) {
      return whole > Money{} ? 100 * part.usd() / whole.usd() : 0;
    };
    html += fmt::format(
        R"(<tr><td>{}</td><td class="bar"><div class="working" style="width:{:.1f}%"><div class="held" style="width:{:.1f}%;min-width:0"></div></div></td>)"
        R"(<td class="number">{}</td><td class="number">{}</td></tr>)",
        escapeMarkup(each.group), share(each.cost, totals.front().cost), share(each.saving, each.cost),
        formatMoney(each.cost), formatMoney(each.saving));
  }
  return html + "</table></section>\n";
}

std::string rowOf(const char* before, const char* after, const std::vector<std::string>& cells) {
  std::string html = "<tr>";
  for (const std::string& cell : cells) html += before + escapeMarkup(cell) + after;
  return html + "</tr>";
}

std::string entriesOf(const report::Report& report, const std::vector<std::string>& keys) {
  std::string html =
      R"(<h2>Workloads and idle nodes</h2><input id="filter" type="search" placeholder="Filter" aria-label="Filter">)"
      R"(<table id="entries"><thead>)" +
      rowOf("<th><button>", "</button></th>", kReportColumns) + "</thead>\n";
  for (const report::Entry* entry : entriesToShow(report)) {
    std::string groups;
    for (const std::string& key : keys) groups += groupOf(*entry, key) + " ";
    html += fmt::format(R"(<tbody data-groups="{}">)", escapeMarkup(groups)) +
            rowOf("<td>", "</td>", cellsOf(*entry));
    for (const planner::Finding& finding : entry->findings) {
      const bool alternative = &finding != &entry->findings.front() && finding.saving;
      html += fmt::format(R"(<tr class="advice"><td></td><td colspan="10">{}{}.</td></tr>)",
                          alternative ? fmt::format("Or, to save {}: ", formatMoney(*finding.saving)) : "",
                          escapeMarkup(finding.advice));
    }
    html += "</tbody>\n";
  }
  return html + "</table>";
}

}  // namespace

std::string reportHtml(const report::Report& report, const std::vector<std::string>& keys) {
  std::string html = fmt::format("{}<h1>Accelerator spend</h1><p id=\"headline\">{}</p>\n", kHead,
                                 escapeMarkup(headline(report)));
  for (const std::string& note : report.notes) html += fmt::format("<p>Note: {}</p>\n", escapeMarkup(note));
  html += actionsOf(report) + timelineOf(report) + R"(<div class="charts">)";
  if (std::ranges::count(keys, "finding") == 0) html += totalsOf(report, "finding");
  for (const std::string& key : keys) html += totalsOf(report, key);
  return html + "</div>" + entriesOf(report, keys) + kScript + "</body></html>\n";
}

}  // namespace trimtab::cli
