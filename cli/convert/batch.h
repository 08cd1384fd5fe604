// Reads Jobs and JobSets.
#pragma once

#include "cli/convert/gang.h"

namespace trimtab::cli {

std::vector<Gang> readJob(const Json& source, Remarks& remarks);

// `path` is where the source has the JobSet's `spec`. The training gang comes last, after the replicated jobs
// that must complete before it.
std::vector<Gang> readJobSet(const std::string& name, const Json& spec, const std::string& path,
                             Remarks& remarks, const std::string& trainer = "");

}  // namespace trimtab::cli
