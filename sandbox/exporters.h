// The DCGM exporter and the TPU device plugin. A pod sets what its chips report by writing
// "TENSOR_ACTIVITY MEMORY_SHARE", both from 0 to 1, to the file that $SANDBOX_ACCELERATOR names.
#pragma once

#include "sandbox/kubelet.h"

namespace trimtab::sandbox {

std::string dcgmMetrics(const Kubelet& kubelet);
std::string tpuMetrics(const Kubelet& kubelet);

}  // namespace trimtab::sandbox
