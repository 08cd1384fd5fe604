#include "sandbox/exporters.h"

#include <sstream>

#include <fmt/core.h>

#include "base/files.h"

namespace trimtab::sandbox {
namespace {

// Only shares are read, so every chip reports the same size.
constexpr double kMemoryMiB = 16384;

struct Device {
  std::string node;
  const Kubelet::Node* host = nullptr;
  int index = 0;
  std::string workload;  // labels; empty for a chip that no pod has
  double tensor = 0;
  double memory = 0;
};

std::vector<Device> devicesOf(const Kubelet& kubelet, bool tpu) {
  std::vector<Device> devices;
  for (const auto& [name, node] : kubelet.nodes()) {
    if (node.pool->isCpu() || node.pool->isTpu() != tpu) continue;
    int index = 0;
    for (const auto& [uid, pod] : kubelet.pods()) {
      if (pod.node != name || !pod.run->running()) continue;
      const Json& object = pod.run->pod();
      Device device{name, &node};
      device.workload =
          fmt::format(R"(,container="{}",namespace="{}",pod="{}")",
                      textAt(itemsAt(object, {"spec", "containers"}).front(), {"name"}),
                      textAt(object, {"metadata", "namespace"}), textAt(object, {"metadata", "name"}));
      std::istringstream(readFile(pod.run->site().folder + "/accelerator").value_or("")) >> device.tensor >>
          device.memory;
      for (int count = chipsRequested(object, node.pool->resource()); count > 0; --count)
        devices.emplace_back(device).index = index++;
    }
    for (; index < node.pool->chips; ++index) devices.push_back({name, &node, index});
  }
  return devices;
}

class Exposition {
 public:
  void add(const std::string& name, const std::string& labels, double value) {
    lines_[name] += fmt::format("{}{{{}}} {}\n", name, labels, value);
  }

  std::string text() const {
    std::string all;
    for (const auto& [name, lines] : lines_) all += fmt::format("# TYPE {} gauge\n{}", name, lines);
    return all;
  }

 private:
  std::map<std::string, std::string> lines_;
};

}  // namespace

std::string dcgmMetrics(const Kubelet& kubelet) {
  Exposition out;
  for (const Device& gpu : devicesOf(kubelet, false)) {
    const std::string labels =
        fmt::format(R"(gpu="{0}",UUID="GPU-{1}-{0}",device="nvidia{0}",modelName="{2}",Hostname="{3}"{4})",
                    gpu.index, gpu.host->instanceId, gpu.host->pool->accelerator, gpu.node, gpu.workload);
    // GPU_UTIL counts time and not width, so any work at all fills it.
    out.add("DCGM_FI_DEV_GPU_UTIL", labels, gpu.tensor > 0 ? 100 : 0);
    out.add("DCGM_FI_PROF_PIPE_TENSOR_ACTIVE", labels, gpu.tensor);
    out.add("DCGM_FI_DEV_FB_USED", labels, gpu.memory * kMemoryMiB);
    out.add("DCGM_FI_DEV_FB_FREE", labels, (1 - gpu.memory) * kMemoryMiB);
  }
  return out.text();
}

std::string tpuMetrics(const Kubelet& kubelet) {
  Exposition out;
  for (const Device& chip : devicesOf(kubelet, true)) {
    const std::string labels = fmt::format(
        R"(accelerator_id="{}-{}",make="cloud-tpu",model="{}",tpu_topology="{}")", chip.host->instanceId,
        chip.index, chip.host->pool->accelerator, chip.host->pool->topology);
    for (const auto& [name, value] :
         std::map<std::string, double>{{"duty_cycle", chip.tensor > 0 ? 100 : 0},
                                       {"tensorcore_utilization", chip.tensor * 100},
                                       {"memory_used", chip.memory * kMemoryMiB * 1024 * 1024},
                                       {"memory_total", kMemoryMiB * 1024 * 1024}}) {
      out.add(name + "_node", labels, value);
      if (!chip.workload.empty()) out.add(name, labels + chip.workload, value);
    }
  }
  return out.text();
}

}  // namespace trimtab::sandbox
