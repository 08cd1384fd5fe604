#include "sandbox/container_setup.h"

#include <algorithm>
#include <ranges>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/files.h"
#include "base/text.h"

namespace trimtab::sandbox {
namespace {

Result<> unpack(const PodConfig& config, const Json& volume, const std::string& folder) {
  const auto files = config.filesOf(volume);
  if (!files) return fail(files.error());
  for (const auto& [file, content] : *files) {
    if (auto written = writeFile(fmt::format("{}/{}", folder, file), content); !written) return written;
  }
  return {};
}

// "metadata.name", "status.podIP", "metadata.labels['key']".
std::string downwardValue(const Json& pod, const PodSite& site, const std::string& fieldPath) {
  if (fieldPath == "status.podIP") return site.ip;
  if (fieldPath == "status.hostIP") return "127.0.0.1";
  const auto quoted = split(fieldPath, '\'');
  const auto parts = split(split(fieldPath, '[').front(), '.');
  const Json& field = jsonAt(pod, {parts.front().c_str(), parts.back().c_str()});
  return quoted.size() == 3 ? textAt(field, {quoted[1].c_str()}) : textAt(field, {});
}

Result<Labels> variablesOf(const PodConfig& config, const Json& pod, const Json& container,
                           const PodSite& site) {
  Labels variables;
  for (const Json& source : itemsAt(container, {"envFrom"})) {
    const auto given = config.variablesOf(source);
    if (!given) return fail(given.error());
    for (const auto& [name, value] : *given) variables[name] = value;
  }
  for (const Json& variable : itemsAt(container, {"env"})) {
    const std::string name = textAt(variable, {"name"});
    const Json& from = jsonAt(variable, {"valueFrom"});
    if (from.is_null()) {
      variables[name] = expandVariables(textAt(variable, {"value"}), variables);
    } else if (from.contains("fieldRef")) {
      variables[name] = downwardValue(pod, site, textAt(from, {"fieldRef", "fieldPath"}));
    } else {
      const auto value = config.valueOf(from);
      if (!value) return fail(value.error());
      if (*value) variables[name] = **value;
    }
  }
  return variables;
}

Labels mountsOf(const Json& container, const PodSite& site, const Labels& volumes) {
  Labels mounts{{textAt(container, {"terminationMessagePath"}),
                 fmt::format("{}/{}.termination", site.folder, textAt(container, {"name"}))}};
  for (const Json& mount : itemsAt(container, {"volumeMounts"})) {
    std::string path = textAt(mount, {"mountPath"});
    path.erase(path.find_last_not_of('/') + 1);
    const std::string subPath = textAt(mount, {"subPath"});
    mounts[path] = valueOf(volumes, textAt(mount, {"name"})) + (subPath.empty() ? "" : "/" + subPath);
  }
  mounts.erase("");
  return mounts;
}

}  // namespace

std::string expandVariables(const std::string& text, const Labels& variables) {
  std::string expanded;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const auto end = text.compare(at, 2, "$(") == 0 ? text.find(')', at) : std::string::npos;
    if (end != std::string::npos && variables.contains(text.substr(at + 2, end - at - 2))) {
      expanded += variables.at(text.substr(at + 2, end - at - 2));
      at = end;
    } else {
      expanded += text[at];
      if (text.compare(at, 2, "$$") == 0) ++at;
    }
  }
  return expanded;
}

std::string rewritePaths(const std::string& text, const Labels& localByMountPath) {
  const auto separates = [&](std::size_t at) {
    return at >= text.size() || std::string_view(" \t\n=:,;<>()'\"").find(text[at]) != std::string_view::npos;
  };
  const auto longestFirst = localByMountPath | std::views::reverse;
  std::string rewritten;
  for (std::size_t at = 0; at < text.size();) {
    const auto mount = std::ranges::find_if(longestFirst, [&](const auto& each) {
      const std::size_t end = at + each.first.size();
      return (at == 0 || separates(at - 1)) && text.compare(at, each.first.size(), each.first) == 0 &&
             (separates(end) || text[end] == '/');
    });
    rewritten += mount == longestFirst.end() ? text.substr(at, 1) : mount->second;
    at += mount == longestFirst.end() ? 1 : mount->first.size();
  }
  return rewritten;
}

Result<Labels> prepareVolumes(const PodConfig& config, const Layout& layout, const Json& pod,
                              const PodSite& site) {
  const std::string ns = textAt(pod, {"metadata", "namespace"});
  Labels folders;
  for (const Json& volume : itemsAt(pod, {"spec", "volumes"})) {
    const std::string name = textAt(volume, {"name"});
    std::string& folder = folders[name] = fmt::format("{}/volumes/{}", site.folder, name);
    if (volume.contains("hostPath")) folder = textAt(volume, {"hostPath", "path"});
    if (volume.contains("persistentVolumeClaim")) {
      folder = layout.path(
          fmt::format("volumes/{}/{}", ns, textAt(volume, {"persistentVolumeClaim", "claimName"})));
    }
    // This stands for Cloud Storage FUSE. A member's buckets are those of the sandbox that it has joined.
    if (const std::string bucket = textAt(volume, {"csi", "volumeAttributes", "bucketName"}); !bucket.empty())
      folder = layout.path("buckets/" + bucket);
    std::error_code mayBeAFile;
    std::filesystem::create_directories(folder, mayBeAFile);
    if (const auto unpacked = unpack(config, volume, folder); !unpacked)
      return fail(fmt::format("MountVolume.SetUp failed for volume \"{}\" ", name), unpacked.error());
  }
  return folders;
}

Result<Command> commandFor(const PodConfig& config, const Layout& layout, const Json& pod,
                           const Json& container, const PodSite& site, const Labels& volumes) {
  const auto variables = variablesOf(config, pod, container, site);
  if (!variables) return fail(variables.error());
  const Labels mounts = mountsOf(container, site, volumes);
  const std::string hostname = textAt(pod, {"spec", "hostname"});
  const std::string workingDir = textAt(container, {"workingDir"});

  Command command{
      .environment = {{"PATH", environmentVariable("PATH")},
                      {"HOME", environmentVariable("HOME")},
                      {"HOSTNAME", hostname.empty() ? textAt(pod, {"metadata", "name"}) : hostname},
                      {"LD_PRELOAD", podNetworkLibrary()},
                      {"SANDBOX_POD_IP", site.ip},
                      {"SANDBOX_DNS", layout.path("dns/" + textAt(pod, {"metadata", "namespace"}))},
                      {"SANDBOX_ACCELERATOR", site.folder + "/accelerator"}},
      .inheritEnvironment = false,
      .directory = workingDir.empty() ? site.folder : rewritePaths(workingDir, mounts)};
  for (const auto& [name, value] : *variables) command.environment[name] = rewritePaths(value, mounts);
  for (const char* list : {"command", "args"}) {
    for (const Json& word : itemsAt(container, {list})) {
      command.arguments.push_back(rewritePaths(expandVariables(textAt(word, {}), *variables), mounts));
    }
  }
  // With no image there is no entry point, so such a container just waits to be stopped.
  if (!container.contains("command")) command.arguments = {"sleep", "infinity"};
  return command;
}

}  // namespace trimtab::sandbox
