// Shell completion, made from the commands' own definitions.
#pragma once

#include <string>
#include <vector>

namespace trimtab::cli {

struct CommandWords {
  std::string name;
  std::vector<std::string> flags;  // without their dashes
};

// `shell` is bash, zsh or fish.
std::string completionScript(const std::string& shell, const std::vector<CommandWords>& commands);

}  // namespace trimtab::cli
