// Rewrites what a gang's containers use to find each other, since their pods get other names and labels.
#pragma once

#include "cli/convert/gang.h"

namespace trimtab::cli {

// The gang's trainer must have been chosen.
void rewriteRendezvous(Gang& gang, Remarks& remarks);

}  // namespace trimtab::cli
