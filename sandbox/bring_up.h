#pragma once

#include "sandbox/layout.h"

namespace trimtab::sandbox {

struct BringUpOptions {
  std::string poolsFile;
  bool audit = false;
  bool autopilot = false;
  std::string homeFolder;  // If it is set, the sandbox has no operator, and joins the one in this folder.
  std::string name;        // That operator knows it by this name.
};

// `source` is the folder of the repository. It returns when the operator is ready and has seen every pool.
// Leaves nothing running if it fails.
Result<> bringUp(Layout& layout, const std::string& source, const BringUpOptions& options);

// Stops every process, pods included. Logs and volumes stay until the next bringUp.
void bringDown(const Layout& layout);

}  // namespace trimtab::sandbox
