// Exporters' scrapes, through a real Prometheus behind TLS and a password, to a profile.
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <thread>

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "base/clock.h"
#include "base/files.h"
#include "base/process.h"
#include "clients/http/ports.h"
#include "metrics/profiler.h"
#include "tests/support/resources.h"
#include "tests/support/servers.h"

namespace trimtab::metrics {
namespace {

using testing::DoubleNear;
using testing::Optional;

const std::string kCaptures = TRIMTAB_REFERENCE_DATA "/telemetry";
constexpr const char* kPasswordHash =
    "$2b$04$OWocHj1GxVeeQLhSwC1Ix.IxMyb21uFY0kquOYX4dnzJfKm.onjyS";  // of "open sesame"

struct Reservation {
  std::string text;
  Labels labels;
  bool honoured = true;
};

std::string gpu(const std::string& labels, double tensor, double used = 30, double free = 70,
                const std::string& time = "") {
  return fmt::format(
      "DCGM_FI_PROF_PIPE_TENSOR_ACTIVE{{{0}}} {1} {4}\nDCGM_FI_DEV_FB_USED{{{0}}} {2} "
      "{4}\nDCGM_FI_DEV_FB_FREE{{{0}}} {3} {4}\n",
      labels, tensor, used, free, time);
}

std::string tpu(const std::string& prefix, const std::string& labels) {
  return fmt::format(
      "{0}tensorcore_utilization{{{1}}} 40\n{0}memory_used{{{1}}} 3e9\n{0}memory_total{{{1}}} 1e10\n", prefix,
      labels);
}

// The values are ten seconds apart, and the last is the newest.
std::string steps(const std::string& pod, const std::vector<double>& values) {
  std::string text;
  Time at = currentTime() - 10s * values.size();
  for (const double value : values)
    text += fmt::format("step{{namespace=\"n\",pod=\"{}\"}} {} {}\n", pod, value,
                        (at += 10s).time_since_epoch().count());
  return text;
}

std::vector<Reservation> targets() {
  const Labels exporter{{"namespace", "gpu"}, {"pod", "exporter"}};
  const auto ago = [](Duration age) {
    return std::to_string((currentTime() - age).time_since_epoch().count());
  };
  std::vector<Reservation> all{
      {gpu(R"(namespace="n",pod="plain")", 0.4), exporter},
      {gpu(R"(namespace="n",pod="exported")", 0.4), exporter, false},
      {gpu(R"(pod_namespace="n",pod_name="legacy")", 0.4), exporter, false},
      {gpu(R"(UUID="unowned")", 0.9), exporter, false},
      {tpu("", R"(make="cloud-tpu",namespace="n",pod="plugin")") +
       tpu("", R"(make="nvidia",namespace="n",pod="not-a-tpu")")},
      {tpu("kubernetes_io:container_accelerator_",
           R"(make="cloud-tpu",namespace_name="n",pod_name="system",cluster_name="ours")")},
      {gpu(R"(UUID="a",namespace="n",pod="doubled")", 0.2) +
       gpu(R"(UUID="b",namespace="n",pod="doubled")", 0.6)},
      {gpu(R"(UUID="a",namespace="n",pod="doubled")", 0.2)},
      {gpu(R"(namespace="n",pod="blank")", 140737488355328, 30, 9223372036854775794.0) +
       gpu(R"(namespace="n",pod="nan")", std::nan(""), 2147483632)},
      {gpu(R"(namespace="n",pod="late")", 0.4, 30, 70, ago(3min)) +
       gpu(R"(namespace="n",pod="later")", 0.4, 30, 70, ago(8min))},
      {gpu(R"(namespace="n",pod="twin",cluster="ours")", 0.4) +
       gpu(R"(namespace="n",pod="twin",cluster="theirs")", 0.9)},
      {"DCGM_FI_DEV_GPU_UTIL{namespace=\"n\",pod=\"plain\"} 70\n", exporter},
      {steps("steady", {10, 20, 30, 40}) + steps("spiked", {10, 1e9, 30, 40})},
      {gpu(R"(namespace="n",pod="victim")", 0.01) + gpu(R"(pod_namespace="n",pod_name="victim")", 0.01) +
           "step{namespace=\"n\",pod=\"victim\"} 9\n",
       {{"namespace", "n"}, {"pod", "forger"}},
       false}};
  std::error_code absent;
  for (const auto& file : std::filesystem::directory_iterator(kCaptures, absent))
    all.push_back({readFile(file.path()).value(), exporter, false});
  return all;
}

class RealPrometheus : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    folder = std::make_unique<test::TemporaryFolder>();
    const std::string address = fmt::format("127.0.0.1:{}", http::freeLoopbackPort().value());
    const auto served = targets();
    exporters = http::serve("http://" + address, [served](const http::Request& request) {
                  return http::Response{200,
                                        {{"content-type", "text/plain; version=0.0.4"}},
                                        served.at(std::stoul(request.target.substr(1))).text};
                }).value();
    Json config = {{"global", {{"scrape_interval", "1s"}}}};
    for (const Reservation& target : served) {
      const std::string name = std::to_string(config["scrape_configs"].size());
      config["scrape_configs"].push_back(
          {{"job_name", name},
           {"metrics_path", "/" + name},
           {"honor_labels", target.honoured},
           {"static_configs", {{{"targets", {address}}, {"labels", target.labels}}}}});
    }
    targetCount = static_cast<double>(served.size());
    runProcess(
        {.arguments = {"openssl", "req", "-x509", "-nodes", "-newkey", "rsa:2048", "-subj", "/CN=127.0.0.1",
                       "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "key", "-out", "certificate"},
         .directory = folder->path()},
        1min)
        .value();
    const Json web = {{"tls_server_config", {{"cert_file", "certificate"}, {"key_file", "key"}}},
                      {"basic_auth_users", {{"reader", kPasswordHash}}}};
    const std::string listen = fmt::format("127.0.0.1:{}", http::freeLoopbackPort().value());
    options = {.url = "https://" + listen,
               .user = "reader",
               .passwordFile = folder->write("password", "open sesame\n"),
               .caFile = folder->path() + "/certificate"};
    pid = startProcess({.arguments = {TRIMTAB_BIN "/../tools/bin/prometheus",
                                      "--config.file=" + folder->write("config", dumpJson(config)),
                                      "--web.config.file=" + folder->write("web", dumpJson(web)),
                                      "--web.listen-address=" + listen},
                        .directory = folder->path()},
                       folder->path() + "/log")
              .value();
  }

  static void TearDownTestSuite() {
    // If Prometheus could not be started, a signal to zero would kill the whole process group.
    if (pid > 0) {
      kill(pid, SIGKILL);
      waitpid(pid, nullptr, 0);
    }
    exporters.reset();
    folder.reset();
  }

  void SetUp() override {
    const auto scraped = [] {
      const auto up = connect(options).query("sum(up)");
      return up && !up->empty() && up->front().points.front().second == targetCount;
    };
    for (const Time deadline = currentTime() + 90s; !scraped(); std::this_thread::sleep_for(100ms))
      ASSERT_LT(currentTime(), deadline) << readFile(folder->path() + "/log").value();
  }

  static Prometheus connect(const PrometheusOptions& with) {
    return connectToPrometheus(with, nullptr, {}).value();
  }

  static Figures figuresOf(const std::string& pod, const std::string& ns = "n",
                           const std::string& cluster = "", Duration delay = {}) {
    PrometheusOptions with = options;
    with.cluster = cluster;
    return Profiler(connect(with), 5min, delay)
        .read({"step"}, currentTime())
        .value()
        .of(ns, {pod}, "step", [](const api::NamespacedName& reporter) { return reporter.name != "forger"; });
  }

  static inline std::unique_ptr<test::TemporaryFolder> folder;
  static inline std::unique_ptr<http::HttpServer> exporters;
  static inline PrometheusOptions options;
  static inline double targetCount = 0;
  static inline pid_t pid = 0;
};

TEST_F(RealPrometheus, EveryLayoutAndUnitGivesTheSameProfileAndEachChipCountsOnce) {
  for (const char* pod : {"plain", "exported", "legacy", "plugin", "system", "doubled"}) {
    const Figures figures = figuresOf(pod);
    EXPECT_THAT(figures.compute, Optional(DoubleNear(0.4, 1e-9))) << pod;
    EXPECT_THAT(figures.memory, Optional(DoubleNear(0.3, 1e-9))) << pod;
  }
}

TEST_F(RealPrometheus, MarkersOtherHardwareAndAnotherPodsWordAreUnknown) {
  for (const char* pod : {"blank", "nan", "not-a-tpu", "victim", "absent"}) {
    const Figures figures = figuresOf(pod);
    EXPECT_FALSE(figures.compute || figures.memory || figures.step) << pod;
  }
}

TEST_F(RealPrometheus, GivesNoSpeedForAWindowWithASpike) {
  EXPECT_THAT(figuresOf("steady").stepsPerSecond, Optional(DoubleNear(1, 1e-6)));
  EXPECT_EQ(figuresOf("spiked").step, 40);
  EXPECT_FALSE(figuresOf("spiked").stepsPerSecond);
}

TEST_F(RealPrometheus, TellsWhetherChipsHaveAnyWork) {
  EXPECT_THAT(figuresOf("plain").busy, Optional(DoubleNear(0.7, 1e-9)));
  EXPECT_FALSE(figuresOf("exported").busy);
}

TEST_F(RealPrometheus, TellsHowLateSamplesAreAndCanLookFurtherBack) {
  EXPECT_GE(figuresOf("late").usageAge, 3min);
  EXPECT_LT(figuresOf("plain").usageAge, 1min);
  EXPECT_FALSE(figuresOf("later").compute);
  EXPECT_GE(figuresOf("later", "n", "", 6min).usageAge, 8min);
}

TEST_F(RealPrometheus, KeepsToOneClusterWhateverItsName) {
  for (const char* pod : {"twin", "system"})
    EXPECT_THAT(figuresOf(pod, "n", "ours").compute, Optional(DoubleNear(0.4, 1e-9)));
  EXPECT_FALSE(figuresOf("twin", "n", "\"} or {cluster=\"ours\\\n").compute);
}

TEST_F(RealPrometheus, NeedsThePasswordAndTheAuthority) {
  EXPECT_TRUE(connect({.url = options.url, .caFile = options.caFile}).query("up").failedWith(401));
  EXPECT_FALSE(
      connect({.url = options.url, .user = options.user, .passwordFile = options.passwordFile}).query("up"));
}

TEST_F(RealPrometheus, CapturedScrapesGiveWhatTheyHoldAndNoMore) {
  if (!std::filesystem::exists(kCaptures)) GTEST_SKIP() << "there is no " << kCaptures;
  const Figures ironwood = figuresOf("test-workload-pod", "test-namespace");
  EXPECT_THAT(ironwood.memory, Optional(DoubleNear(0.8696, 1e-4)));
  EXPECT_FALSE(ironwood.compute);
  const Figures trillium = figuresOf("ray-serve-llm-tpu-tpu-singlehost-worker-gffj6", "default");
  EXPECT_FALSE(trillium.compute || trillium.memory);
  // The DCGM captures name no workload.
  EXPECT_FALSE(figuresOf("", "").compute || figuresOf("dcgm-exporter-sn5rp", "gpu").compute);
}

}  // namespace
}  // namespace trimtab::metrics
