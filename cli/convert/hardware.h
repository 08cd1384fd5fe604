// Moves a gang's chips and node selectors out of its template, into the fields that Trimtab plans with.
#pragma once

#include "cli/convert/gang.h"

namespace trimtab::cli {

// Counts stop here, so that their products stay small. The schema refuses far less.
inline constexpr std::int64_t kMaxPods = 1'000'000;

// Whether a container of the pod template names GPUs or TPUs, even with a count that cannot be read.
bool asksForChips(const Json& pod);
// Whether the pod template is one host of a larger TPU slice.
bool spansTpuHosts(const Json& pod);
// Whether one pod takes all the chips of its TPU topology.
bool fillsTpuSlice(const Json& pod);

// Also settles which container is the trainer.
void takeHardware(Gang& gang, Remarks& remarks);

}  // namespace trimtab::cli
