#include <iostream>

#include <CLI/CLI.hpp>

#include "base/files.h"
#include "cli/plan.h"

namespace {

using namespace trimtab;

Result<cli::Input> readInput(const std::string& path) {
  const auto text = readFile(path == "-" ? "/dev/stdin" : path);
  if (!text) return fail(text.error());
  return cli::Input{path == "-" ? "standard input" : path, *text};
}

Result<std::string> planFiles(const std::string& jobFile, const std::string& poolsFile, bool asJson) {
  const auto job = readInput(jobFile);
  const auto pools = poolsFile == jobFile ? job : readInput(poolsFile);
  if (!job || !pools) return fail((job ? pools : job).error());
  return cli::plan(*job, *pools, asJson);
}

}  // namespace

int main(int argc, char** argv) {
  CLI::App app("Rightsizes GPU and TPU training jobs on Kubernetes.", "trimtab");
  app.set_version_flag("--version", TRIMTAB_VERSION);
  app.require_subcommand(1);

  std::string jobFile;
  std::string poolsFile;
  std::string format = "table";
  CLI::App* plan = app.add_subcommand("plan", "Rank a job's placements by cost to finish, with no cluster");
  plan->add_option("JOB", jobFile, "A file with one TrainingJob, or - for standard input")->required();
  plan->add_option("--pools", poolsFile, "A file of AcceleratorPools, or - for standard input")->required();
  plan->add_option("-o,--output", format, "The format")
      ->check(CLI::IsMember({"table", "json"}))
      ->capture_default_str();
  plan->footer("Example:\n  trimtab plan examples/llama-8b.yaml --pools examples/pools.yaml");
  CLI11_PARSE(app, argc, argv);

  const auto planned = planFiles(jobFile, poolsFile, format == "json");
  if (!planned) {
    std::cerr << planned.error().message << '\n';
    return 1;
  }
  std::cout << *planned;
  return 0;
}
