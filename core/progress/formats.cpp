#include "core/progress/formats.h"

#include <charconv>

#include <re2/re2.h>

#include "base/text.h"

namespace trimtab::progress {
namespace {

// The patterns read Latin-1, because a log may hold any bytes. They limit the digits of each number, so that
// an epoch times its steps cannot overflow.
constexpr auto kBytes = RE2::Latin1;

// Reads "1:02:03", "02:03" or "3".
double clockSeconds(const std::string& text) {
  constexpr int kSixty = 60;
  double seconds = 0;
  for (const std::string& part : split(text, ':')) {
    int value = 0;
    std::from_chars(part.data(), part.data() + part.size(), value);
    seconds = seconds * kSixty + value;
  }
  return seconds;
}

std::optional<Epoch> findEpoch(const std::string& text, const RE2& pattern) {
  Epoch epoch;
  std::string of;
  if (!RE2::PartialMatch(text, pattern, &epoch.number, &of)) return std::nullopt;
  if (!of.empty()) epoch.of = std::stoll(of);
  return epoch;
}

// The source is format_meter in tqdm/std.py. A bar that scales its units, as downloads do, does not match.
std::optional<Bar> parseTqdm(const std::string& text) {
  static const RE2 kBar(
      R"(^(.*?) *\d{1,3}%(?:\|[^|]*\|)? *(\d{1,12})/(\d{1,12}) \[([\d:]{5,10})<[\d:?]+(.*?)\])", kBytes);
  static const RE2 kUnit(R"(^, +[\d.?]+(?:s/ ?(\w\w+)| ?(\w+)/s))", kBytes);
  static const RE2 kStepUnit(R"((?i)|it|iters?|iterations?|steps?|batch(?:es)?|updates?)", kBytes);
  // torchrun and mpirun put the rank in brackets before each line.
  static const RE2 kUntitled(R"((?:\[[^\]]*\]|<std\w+>|[^A-Za-z])*)", kBytes);
  static const RE2 kTraining(R"((?i)train|step|iter|epoch|tuning|loss)", kBytes);
  static const RE2 kOtherWork(
      R"((?i)\b(?:eval|val\b|val_|valid|test|sanity|predict|generat|(?:down|up)?load|fetch|tokeniz|pre-?process|sampling|saving|warm))",
      kBytes);
  static const RE2 kEpoch(R"((?i)\bepoch:? *\[?(\d{1,6})\b(?: */ *(\d{1,6})\b)?)", kBytes);

  Bar bar;
  std::string title;
  std::string elapsed;
  std::string rest;
  if (text.find('%') == std::string::npos ||
      !RE2::PartialMatch(text, kBar, &title, &bar.count, &bar.size, &elapsed, &rest))
    return std::nullopt;
  std::string slowUnit;
  std::string fastUnit;
  RE2::PartialMatch(rest, kUnit, &slowUnit, &fastUnit);
  bar.elapsed = clockSeconds(elapsed);
  bar.epoch = findEpoch(title, kEpoch);
  // Lightning shows its logger's version.
  if (bar.epoch) bar.epoch->fromZero = rest.find("v_num=") != std::string::npos;
  bar.perEpoch = bar.epoch.has_value();
  bar.mayBeTraining = RE2::FullMatch(slowUnit + fastUnit, kStepUnit) &&
                      (RE2::FullMatch(title, kUntitled) ||
                       (RE2::PartialMatch(title, kTraining) && !RE2::PartialMatch(title, kOtherWork)));
  return bar;
}

// The source is Progbar.update in keras/src/utils/progbar.py. The first time that it prints is the time left,
// or the time taken once the epoch is over. Only training and evaluation print metrics after it.
std::optional<Bar> parseKeras(const std::string& text) {
  static const RE2 kBar(
      R"(^ *(\d{1,12})/(\d{1,12}) (?:(?:\xe2\x94\x81)+|\[[=>.]+\] -(?: ETA:)?|-) ([\d:]{1,10})s?(?:(?: -)? (\d{1,6})(s|ms|us)/(?:step|epoch))?.* - \w+: )",
      kBytes);
  // Both figures are rounded to whole units, so the longer time is the more exact one.
  constexpr double kExactEnough = 10;
  Bar bar{.perEpoch = true};
  std::string time;
  std::string perStep;
  std::string unit;
  if (!RE2::PartialMatch(text, kBar, &bar.count, &bar.size, &time, &perStep, &unit) || bar.size == 0)
    return std::nullopt;
  const double seconds = clockSeconds(time);
  if (seconds >= kExactEnough) {
    bar.secondsPerStep =
        seconds / static_cast<double>(bar.count < bar.size ? bar.size - bar.count : bar.size);
  } else if (!perStep.empty() && text.find("/epoch") == std::string::npos) {
    bar.secondsPerStep = clockSeconds(perStep) / (unit == "s" ? 1 : unit == "ms" ? 1e3 : 1e6);
  }
  return bar;
}

}  // namespace

std::optional<StepLine> parseStepLine(const std::string& text) {
  // MaxText's metric_logger.py and NeMo's progress_printer.py count from 0.
  static const RE2 kMaxText(R"(\bcompleted step: (\d{1,12}), seconds)", kBytes);
  static const RE2 kNemo(
      R"(\bTraining epoch \d+, iteration (\d{1,12})/(\d{1,12}) \|(?:.* global_step: (\d{1,12})\b)?)", kBytes);
  // Megatron's training.py and torchtitan's metrics.py count from 1.
  static const RE2 kMegatron(R"((?:^|\]:?) *iteration +(\d{1,12})/ *(\d{1,12}) \|)", kBytes);
  static const RE2 kTorchtitan(R"((validate )?\bstep: +(\d{1,12})  loss: )", kBytes);
  // MaxText and torchtitan give the total once, as they start.
  static const RE2 kTotal(R"(\bConfig param steps: (\d{1,12})\b)", kBytes);
  static const RE2 kTorchtitanTotal(R"(, total steps (\d{1,12}) \(warmup)", kBytes);

  std::int64_t step = 0;
  std::int64_t total = 0;
  std::string optional;
  if (RE2::PartialMatch(text, kMaxText, &step)) return StepLine{step + 1};
  if (RE2::PartialMatch(text, kNemo, &step, &total, &optional)) {
    // The iteration and its total are the epoch's, so they are the run's only while the global step agrees.
    const std::int64_t global = optional.empty() ? step : std::stoll(optional);
    return StepLine{global + 1, global == step ? std::optional(total + 1) : std::nullopt};
  }
  if (RE2::PartialMatch(text, kMegatron, &step, &total)) return StepLine{step, total};
  if (RE2::PartialMatch(text, kTorchtitan, &optional, &step) && optional.empty()) return StepLine{step};
  if (RE2::PartialMatch(text, kTotal, &total) || RE2::PartialMatch(text, kTorchtitanTotal, &total))
    return StepLine{.total = total};
  return std::nullopt;
}

std::optional<Epoch> parseEpochLine(const std::string& text) {
  static const RE2 kLine(R"(^Epoch (\d{1,6})(?:/(\d{1,6}))?:? *$)", kBytes);
  return findEpoch(text, kLine);
}

std::optional<Bar> parseBar(const std::string& text) {
  auto bar = parseTqdm(text);
  if (!bar) bar = parseKeras(text);
  return bar && bar->size > 0 && bar->count <= bar->size ? bar : std::nullopt;
}

}  // namespace trimtab::progress
