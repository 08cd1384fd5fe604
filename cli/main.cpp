#include <iostream>

#include <CLI/CLI.hpp>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/completion.h"
#include "clients/http/default_bundle.h"
#include "metrics/flags.h"

namespace {

using namespace trimtab;
using namespace trimtab::cli;

class CommandLine {
 public:
  CommandLine() {
    app.set_version_flag("--version", TRIMTAB_VERSION);
    app.require_subcommand(1);
    // kubectl takes these before the subcommand too.
    addClusterFlags(app, "");
    addOffline();
    addOnline();
    app.add_subcommand("completion", "Print a shell's completion script")
        ->footer("Example:\n  source <(trimtab completion bash)")
        ->callback([this] { printCompletion(); })
        ->add_option("SHELL", arguments_.subject)
        ->required()
        ->check(CLI::IsMember({"bash", "zsh", "fish"}));
  }

  CLI::App app{"Rightsizes GPU and TPU training jobs on Kubernetes.", "trimtab"};
  Result<int> outcome = 0;

 private:
  void addClusterFlags(CLI::App& command, const char* group) {
    ClusterFlags& flags = arguments_.cluster;
    command
        .add_option("--kubeconfig", flags.kubeconfig,
                    "Default: KUBECONFIG, the pod's ServiceAccount, then ~/.kube/config")
        ->group(group);
    command.add_option("--context", flags.context, "The kubeconfig context; default: the current one")
        ->group(group);
    command.add_option("-n,--namespace", flags.ns, "The namespace")->group(group);
  }

  // The first format is the default. A command with only one has no flag for it.
  CLI::App* add(const char* name, const char* description, const std::string& example,
                const std::vector<std::string>& formats,
                const std::function<Result<int>(const Arguments&)>& run) {
    CLI::App* command = app.add_subcommand(name, description)->footer("Example:\n  " + example);
    if (formats.size() > 1) {
      command->add_option("-o,--output", arguments_.format, "The format")
          ->check(CLI::IsMember(formats))
          ->default_str(formats.front());
    }
    return command->callback([this, run, usual = formats.front()] {
      if (arguments_.format.empty()) arguments_.format = usual;
      outcome = run(arguments_);
    });
  }

  CLI::App* addWithCluster(const char* name, const char* description, const std::string& example,
                           const std::vector<std::string>& formats,
                           Result<int> (*run)(Session&, const Arguments&)) {
    CLI::App* command =
        add(name, description, example, formats, [run](const Arguments& arguments) -> Result<int> {
          const auto config = kube::findConfig(arguments.cluster.kubeconfig, arguments.cluster.context);
          if (!config) return fail("no cluster to ask; give --kubeconfig", config.error());
          Session session(arguments.cluster, *config);
          return run(session, arguments);
        });
    addClusterFlags(*command, "Cluster");
    return command;
  }

  void addModelFlags(CLI::App& plan, CLI::Option* file) {
    ModelQuestion& question = arguments_.model;
    CLI::Option* model =
        plan.add_option("--model", question.name, "In place of a file, one of " + join(presetNames(), ", "))
            ->excludes(file);
    const auto addDetail = [&](const char* name, std::string& value, const char* description) {
      return plan.add_option(name, value, description)->needs(model)->capture_default_str();
    };
    addDetail("--tokens", question.tokens, "How many tokens to train on");
    addDetail("--deadline", question.deadline, "How long the training may take");
    addDetail("--method", question.method, "What is trained")
        ->transform(CLI::IsMember({"Full", "LoRA", "QLoRA"}, CLI::ignore_case));
    addDetail("--framework", question.framework, "What the trainer is written in")
        ->transform(CLI::IsMember({"PyTorch", "JAX"}, CLI::ignore_case));
  }

  void addOffline() {
    CLI::App* plan =
        add("plan", "Rank a job's placements by cost to finish, and advise on hardware, with no cluster",
            "trimtab plan examples/llama-8b.yaml --pools examples/pools.yaml\n  trimtab plan --model "
            "llama-3.1-70b --tokens 2B",
            {"table", "json", "html"}, runPlan);
    CLI::Option* file =
        plan->add_option("JOB", arguments_.subject, "A file of TrainingJobs, or - for standard input");
    addModelFlags(*plan, file);
    plan->add_flag("--all", arguments_.plan.all, "List every placement and assumption");
    plan->add_option("--pools", arguments_.poolsFile,
                     "A file of AcceleratorPools, or -; default: all that the catalog prices");
    plan->add_flag("--catalog", arguments_.plan.catalog,
                   "Rank the catalog's machines as well as those in --pools");
    plan->add_option("--region", arguments_.plan.regions, "Use only these regions of the catalog")
        ->delimiter(',')
        ->allow_extra_args(false);
    plan->add_option("--assume", arguments_.plan.assumptions, "NAME=VALUE, as --all lists them")
        ->delimiter(',')
        ->allow_extra_args(false);

    CLI::App* simulate = add("simulate", "Play a scenario through the operator's own logic, on virtual time",
                             "trimtab simulate examples/scenarios/deadline.yaml --svg timeline.svg",
                             {"table", "json"}, runSimulate);
    simulate->add_option("SCENARIO", arguments_.subject, "A YAML or JSON file, or - for standard input")
        ->required();
    simulate->add_option("--svg", arguments_.svgFile, "Also draw a timeline into this file");

    add("convert", "Turn a Job, a JobSet or a Kubeflow job into a TrainingJob, and say what differs",
        "trimtab convert examples/convert/job.yaml | kubectl apply -f -", {"yaml", "json"}, runConvert)
        ->add_option("FILE", arguments_.subject, "Its manifest, or - for standard input")
        ->required();
  }

  void addSmokeFlags(CLI::App& doctor) {
    SmokeOptions& smoke = arguments_.smoke;
    CLI::Option* run = doctor.add_option_function<std::string>(
        "--run", [&smoke](const std::string& pool) { smoke.pool = pool; },
        "Instead, take one small job through scale-up, metrics, a stop, a resume and scale-down in this "
        "pool. It states the cost and asks first");
    run->type_name("POOL");
    doctor.add_flag("-y,--yes", smoke.yes, "Accept the cost without being asked")->needs(run);
    doctor.add_option("--image", smoke.image, "The job's image, which needs only sh and sleep")
        ->capture_default_str()
        ->needs(run);
    doctor
        .add_option("--timeout", arguments_.timeout,
                    "The time limit for --run; default: from the pool's timeouts")
        ->needs(run);
  }

  void addRangeFlags(CLI::App& command, const char* usualStart) {
    command
        .add_option("--since", arguments_.since,
                    "A date or a month in UTC, a time, or how long ago, such as 2026-11 or 7d")
        ->default_str(usualStart);
    command
        .add_option("--until", arguments_.until,
                    "The end of the period, written like --since. A date or a month is included whole")
        ->default_str("now");
    command
        .add_flag("-A,--all-namespaces", arguments_.cluster.allNamespaces, "The default, unless -n is given")
        ->group("Cluster");
  }

  void addCosts() {
    CLI::App* costs = addWithCluster(
        "costs", "Show what each team, namespace, model or pool has cost, from the operator's ledger",
        "trimtab costs --since 2026-11 --until 2026-11 --by team --share-idle",
        {"table", "json", "csv", "focus"}, runCosts);
    addRangeFlags(*costs, "this month");
    costs
        ->add_option(
            "--by", arguments_.by,
            "Group by namespace, model, pool, accelerator, capacity, region, cluster, use, day, month or a "
            "label of the chart's ledger.labels")
        ->delimiter(',')
        ->capture_default_str();
    CostsOptions& options = arguments_.costs;
    costs->add_flag("--share-idle", options.shareIdle,
                    "Share each pool's idle time among the jobs that used it");
    costs->add_option("--operator-namespace", options.operatorNamespace,
                      "Where the ledger is; default: trimtab-system, or where the chart is installed");
    costs
        ->add_option("--billing-account", options.billingAccount,
                     "The billing account to name in -o focus output")
        ->capture_default_str();
    costs->add_option("--provider", options.provider, "The provider to name in -o focus output")
        ->capture_default_str();
  }

  void addOnline() {
    addCosts();
    CLI::App* report = addWithCluster(
        "report", "Show what every accelerator workload cost and wasted; it only reads",
        "trimtab report --since 7d --prometheus-url http://localhost:9090 -o html >report.html",
        {"table", "json", "csv", "html"}, runReport);
    addRangeFlags(*report, "7d");
    report
        ->add_option("--by", arguments_.by,
                     "Total by namespace, model, kind, accelerator, finding or any label")
        ->delimiter(',')
        ->capture_default_str();
    report->add_option("--pools", arguments_.poolsFile,
                       "A file of AcceleratorPools with your own prices, or -");

    CLI::App* doctor = addWithCluster(
        "doctor",
        "Check CRDs, RBAC, Prometheus, metrics, pools, prices and cloud access; exits 1 on a failure",
        "trimtab doctor --prometheus-url http://localhost:9090", {"table", "json"}, runDoctor);
    addSmokeFlags(*doctor);
    for (CLI::App* command : {report, doctor}) {
      metrics::addPrometheusFlags(*command, arguments_.cluster.prometheus,
                                  "Default: the operator's, if it is installed");
      command
          ->add_flag("--prometheus-google-auth", arguments_.cluster.googleAuth,
                     "Send gcloud's token to --prometheus-url; monitoring.googleapis.com gets it anyway")
          ->excludes("--prometheus-token-file", "--prometheus-user")
          ->group("Prometheus");
    }

    CLI::App* explain =
        addWithCluster("explain", "Say where a job runs and why, what it waits for, and what it has cost",
                       "trimtab explain hello -n default", {"table", "json"}, runExplain);
    CLI::App* wait = addWithCluster(
        "wait", "Wait for a job; exits 0 if it succeeds, 1 if it fails or is deleted, and 2 at the timeout",
        "trimtab wait hello --timeout 48h", {"table", "json"}, runWait);
    wait->add_option("--timeout", arguments_.timeout, "How long to wait; default: no limit");
    CLI::App* logs = addWithCluster("logs", "Print a trainer's output, even after its node has gone",
                                    "trimtab logs hello -f", {"text"}, runLogs);
    logs->add_option("--attempt", arguments_.logs.attempt,
                     "The attempt to print; default: the latest that ran")
        ->check(CLI::Range(1, 1'000'000'000));
    logs->add_option("--rank", arguments_.logs.rank, "Which pod of the attempt; default: 0")
        ->check(CLI::Range(0, 1'000'000));
    logs->add_flag("-f,--follow", arguments_.logs.follow, "Go on across attempts until the job ends");
    for (CLI::App* command : {explain, wait, logs})
      command->add_option("JOB", arguments_.subject, "The TrainingJob's name")->required();
  }

  void printCompletion() {
    std::vector<CommandWords> commands;
    for (const CLI::App* command : app.get_subcommands([](const CLI::App* /*each*/) { return true; })) {
      auto& flags = commands.emplace_back(command->get_name()).flags;
      for (const CLI::Option* option : command->get_options())
        flags.insert(flags.end(), option->get_lnames().begin(), option->get_lnames().end());
    }
    std::cout << completionScript(arguments_.subject, commands);
  }

  Arguments arguments_;
};

}  // namespace

int main(int argc, char** argv) {
  http::skipDefaultBundle();
  CommandLine line;
  CLI11_PARSE(line.app, argc, argv);
  if (!line.outcome) std::cerr << line.outcome.error().message << '\n';
  return line.outcome.value_or(1);
}
