// Turns a container's spec into a local command. There are no images and no mounts: the command is
// looked up on this machine, and mount paths in its arguments and variables are rewritten to local folders.
#pragma once

#include "base/process.h"
#include "sandbox/layout.h"
#include "sandbox/pod_config.h"

namespace trimtab::sandbox {

struct PodSite {
  std::string folder;
  std::string ip;
};

// Creates each volume's folder, and returns them by volume name.
Result<Labels> prepareVolumes(const PodConfig& config, const Layout& layout, const Json& pod,
                              const PodSite& site);

Result<Command> commandFor(const PodConfig& config, const Layout& layout, const Json& pod,
                           const Json& container, const PodSite& site, const Labels& volumes);

// Replaces $(NAME) as the kubelet does: "$$" is a dollar, and an unknown name stays as written.
std::string expandVariables(const std::string& text, const Labels& variables);

// Rewrites each mount path that stands as a whole path, or as the start of one.
std::string rewritePaths(const std::string& text, const Labels& localByMountPath);

}  // namespace trimtab::sandbox
