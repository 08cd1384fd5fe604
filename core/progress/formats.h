// Recognises what trainers print about their progress. Each function looks at one frame.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace trimtab::progress {

// A line in which a framework gives its step, the length of the run, or both.
struct StepLine {
  std::optional<std::int64_t> step;  // This many steps are complete.
  std::optional<std::int64_t> total;
};

std::optional<StepLine> parseStepLine(const std::string& text);

// "Epoch 3" or "Epoch 3/10", with the numbers as they were printed.
struct Epoch {
  std::int64_t number = 0;
  std::optional<std::int64_t> of;
  bool fromZero = false;  // The trainer is known to count from 0.
};

// Recognises a line that announces an epoch.
std::optional<Epoch> parseEpochLine(const std::string& text);

struct Bar {
  std::int64_t count = 0;
  std::int64_t size = 0;
  std::optional<double> elapsed;         // tqdm gives the seconds since the bar began.
  std::optional<double> secondsPerStep;  // Keras gives this in their place.
  std::optional<Epoch> epoch;            // Its title names an epoch.
  bool perEpoch = false;                 // Bars of its kind never cover more than an epoch.
  bool mayBeTraining = true;             // Neither its title nor its unit says otherwise.
};

std::optional<Bar> parseBar(const std::string& text);

}  // namespace trimtab::progress
