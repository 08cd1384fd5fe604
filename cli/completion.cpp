#include "cli/completion.h"

#include <fmt/core.h>

#include "base/text.h"

namespace trimtab::cli {

std::string completionScript(const std::string& shell, const std::vector<CommandWords>& commands) {
  std::string names;
  std::string cases;
  for (const auto& [name, flags] : commands) {
    names += name + " ";
    cases += shell == "fish" ? fmt::format("complete -c trimtab -n '__fish_seen_subcommand_from {}' -l {}\n",
                                           name, join(flags, " -l "))
                             : fmt::format("    {}) offered='--{}' ;;\n", name, join(flags, " --"));
  }
  if (shell == "fish")
    return fmt::format("complete -c trimtab -f -n __fish_use_subcommand -a '{}'\n{}", names, cases);
  if (shell == "zsh") {
    return fmt::format(R"(#compdef trimtab
local offered
case $words[2] in
{}esac
if ((CURRENT == 2)); then compadd {}; elif [[ $PREFIX == -* ]]; then compadd -- ${{=offered}}; else _files; fi
)",
                       cases, names);
  }
  return fmt::format(R"sh(_trimtab() {{
  local offered word=${{COMP_WORDS[COMP_CWORD]}}
  case ${{COMP_WORDS[1]}} in
{}  esac
  if ((COMP_CWORD == 1)); then offered='{}'; elif [[ $word != -* ]]; then offered=; fi
  COMPREPLY=($(compgen -W "$offered" -- "$word"))
}}
complete -o default -F _trimtab trimtab
)sh",
                     cases, names);
}

}  // namespace trimtab::cli
