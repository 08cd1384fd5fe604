// What every pod did with its chips over a span of time, in steps.
#pragma once

#include "metrics/sources.h"

namespace trimtab::metrics {

struct Span {
  Time start;
  Duration step;
  int steps = 0;

  Time end() const { return start + step * steps; }
};

// About 2,000 steps that end at `end`.
Span spanOf(Time end, Duration length);

// Returns the part of the span in which there were chips, with steps that suit it. A few minutes of data
// would otherwise stand for a whole step of a long span.
Result<Span> narrowToData(const Prometheus& prometheus, const Span& span);

// A negative share is unknown.
struct Moment {
  int chips = 0;
  float busy = -1;
  float compute = -1;
  float memory = -1;
};

struct Holder {
  Attribution pod;    // with no subject for chips that no pod holds
  std::string node;   // a name, an instance's ID, or empty
  std::string model;  // the exporter's name for the chip

  auto operator<=>(const Holder&) const = default;
};

struct History {
  std::map<Holder, std::map<int, Moment>> holders;  // by step
  // Counts all of a node's chips, for exporters that give no utilisation series for a chip that no pod holds.
  std::map<Holder, std::map<int, Moment>> nodes;
};

// `onProgress` gets the share done after each piece.
Result<History> readHistory(const Prometheus& prometheus, const Span& span,
                            const std::function<void(double)>& onProgress);

}  // namespace trimtab::metrics
