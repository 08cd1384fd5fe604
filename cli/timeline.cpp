// One band for each job, with a lane for each placement that it used.
#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "base/text.h"
#include "cli/simulate.h"

namespace trimtab::cli {
namespace {

using simulator::JobRecord;
using simulator::RunRecord;

constexpr double kLeft = 250;
constexpr double kWidth = 820;
constexpr double kLane = 20;
constexpr double kTop = 60;
constexpr std::array kColours{"#2a9d8f", "#e9a23b", "#5b7fc7"};  // by Capacity

class Timeline {
 public:
  explicit Timeline(const simulator::Ledger& ledger) {
    for (const JobRecord& job : ledger.jobs)
      span_ = std::max({span_, job.deadline.value_or(0s), job.runs.empty() ? 0s : job.runs.back().end});
    for (const JobRecord& job : ledger.jobs) drawJob(job);
  }

  std::string svg() const {
    return fmt::format(
        R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" font-family="sans-serif" font-size="12">)"
        R"(<rect width="{0}" height="{1}" fill="white"/>)"
        "\n{2}{3}</svg>\n",
        kLeft + kWidth + 30, y_ + 10, frame(), body_);
  }

 private:
  double xOf(Duration time) const { return kLeft + kWidth * inSeconds(time) / inSeconds(span_); }
  static std::string label(double x, double y, const std::string& text, const char* style = "") {
    return fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\" {}>{}</text>\n", x, y, style, escapeMarkup(text));
  }
  static std::string line(double x, double from, double to, const char* style) {
    return fmt::format("<line x1=\"{0:.1f}\" x2=\"{0:.1f}\" y1=\"{1}\" y2=\"{2}\" {3}/>\n", x, from, to,
                       style);
  }

  std::string frame() const {
    std::string text =
        label(kLeft + 300, 20, "A red edge is a preemption or a failure; the dashed line is the deadline.");
    for (std::size_t kind = 0; kind < kColours.size(); ++kind) {
      text += label(kLeft + 95 * static_cast<double>(kind), 20,
                    fmt::format("■ {}", api::nameOf(static_cast<api::Capacity>(kind))),
                    fmt::format("fill=\"{}\"", kColours.at(kind)).c_str());
    }
    const Duration tick = fromSeconds(3600 * std::exp2(std::ceil(std::log2(inHours(span_) / 12))));
    for (Duration time{}; time <= span_; time += tick) {
      text += line(xOf(time), kTop - 8, y_, R"(stroke="#ddd")") +
              label(xOf(time), kTop - 12, formatDuration(time), R"(text-anchor="middle")");
    }
    return text;
  }

  void drawJob(const JobRecord& job) {
    body_ += label(10, y_ + 14, fmt::format("{}: {}", job.name, formatMoney(job.status.cost.meter.settled)),
                   R"(font-weight="bold")");
    std::vector<std::string> lanes;
    for (const RunRecord& run : job.runs) {
      const std::string name = fmt::format("{} × {}", run.placement.chips, api::describePools(run.placement));
      const bool isNew = std::ranges::count(lanes, name) == 0;
      if (isNew) lanes.push_back(name);
      const double y = y_ + kLane * static_cast<double>(std::ranges::find(lanes, name) - lanes.begin() + 1);
      if (isNew) body_ += label(kLeft - 8, y + 12, name, R"(text-anchor="end")");
      body_ += fmt::format(
          "<rect x=\"{:.1f}\" y=\"{}\" width=\"{:.1f}\" height=\"16\" fill=\"{}\"><title>{}</title></rect>\n",
          xOf(run.start), y, std::max(1.0, xOf(run.end) - xOf(run.start)),
          kColours.at(static_cast<std::size_t>(run.placement.capacity)), escapeMarkup(run.reason));
      if (run.how >= simulator::RunEnd::Preempted)
        body_ += line(xOf(run.end), y, y + 16, R"(stroke="#c1121f" stroke-width="2")");
    }
    const double bottom = y_ + kLane * static_cast<double>(lanes.size() + 1);
    if (job.deadline) body_ += line(xOf(*job.deadline), y_, bottom, R"(stroke="black" stroke-dasharray="4")");
    y_ = bottom + 8;
  }

  Duration span_ = 1h;
  double y_ = kTop;
  std::string body_;
};

}  // namespace

std::string timelineSvg(const simulator::Ledger& ledger) { return Timeline(ledger).svg(); }

}  // namespace trimtab::cli
