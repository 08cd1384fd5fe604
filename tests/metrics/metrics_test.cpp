// The queries themselves meet a real Prometheus in prometheus_test.cpp.
#include <gmock/gmock.h>

#include "metrics/exporter.h"
#include "metrics/profiler.h"
#include "tests/support/resources.h"
#include "tests/support/servers.h"

namespace trimtab::metrics {
namespace {

using testing::HasSubstr;
using testing::Not;

std::shared_ptr<test::RecordingClient> prometheusWith(const std::string& series) {
  return std::make_shared<test::RecordingClient>([series](const http::Request&) {
    return http::Response{.body = R"({"status":"success","data":{"result":[)" + series + "]}}"};
  });
}

TEST(Profiler, AsksTwiceHoweverManyGaugesThereAre) {
  std::set<std::string> gauges;
  for (int job = 0; job < 500; ++job) gauges.insert("step_" + std::to_string(job));
  const auto prometheus = prometheusWith("");
  EXPECT_TRUE(Profiler({prometheus, "", {}}, 10min).read(gauges, {}));
  EXPECT_EQ(prometheus->requests.size(), 2);
}

TEST(Profiler, CombinesAGangsPodsUnderEitherLabelLayoutAndLeavesTheRestUnknown) {
  const auto prometheus = prometheusWith(R"(
      {"metric":{"reading":"compute","namespace":"team","pod":"a"},"value":[0,"0.2"]},
      {"metric":{"reading":"compute","namespace":"gpu","pod":"dcgm","exported_namespace":"team","exported_pod":"b"},"value":[0,"0.4"]},
      {"metric":{"reading":"compute","namespace":"other","pod":"a"},"value":[0,"0.9"]},
      {"metric":{"reading":"memory","namespace":"team","pod":"a"},"value":[0,"NaN"]},
      {"metric":{"reading":"speed step","namespace":"team","pod":"a"},"value":[0,"+Inf"]},
      {"metric":{"reading":"step step","namespace":"team","pod":"a"},"value":[0,"7"]},
      {"metric":{"reading":"step step","namespace":"team","pod":"b"},"value":[0,"8"]})");
  const Figures figures =
      Profiler({prometheus, "", {}}, 10min)
          .read({"step"}, {})
          .value()
          .of("team", {"a", "b"}, "step", [](const api::NamespacedName&) { return true; });
  EXPECT_DOUBLE_EQ(figures.compute.value(), 0.3);
  EXPECT_EQ(figures.step, 8);
  EXPECT_FALSE(figures.memory);
  EXPECT_FALSE(figures.stepsPerSecond);
}

TEST(Profiler, LosesOnlyTheGaugeThatTheServerRefuses) {
  const auto picky = std::make_shared<test::RecordingClient>([](const http::Request& request) {
    if (request.body.find("histogram") != std::string::npos) return http::Response{.status = 400};
    return http::Response{
        .body =
            R"({"status":"success","data":{"result":[{"metric":{"reading":"step good","namespace":"n","pod":"a"},"value":[0,"7"]}]}})"};
  });
  EXPECT_EQ(Profiler({picky, "", {}}, 10min)
                .read({"good", "histogram"}, {})
                .value()
                .of("n", {"a"}, "good", {})
                .step,
            7);
}

TEST(Prometheus, SendsItsTokenAndTenantUnderThePathOfItsUrl) {
  const test::TemporaryFolder folder;
  test::ScriptedServer server({test::ScriptedServer::whole(403, R"({"error":{"message":"denied"}})")});
  const auto prometheus =
      connectToPrometheus({.url = server.url() + "/v1/projects/p/location/global/prometheus",
                           .tokenFile = folder.write("token", "opaque"),
                           .headers = {"X-Scope-OrgID=team=a"}},
                          nullptr, {});
  EXPECT_EQ(test::errorOf(prometheus->query("up")), "cannot query Prometheus: HTTP 403: denied");
  EXPECT_THAT(server.requests(1).front(),
              AllOf(HasSubstr("POST /v1/projects/p/location/global/prometheus/api/v1/query "),
                    HasSubstr("Bearer opaque"), HasSubstr("x-scope-orgid:team=a")));
  EXPECT_THAT(test::errorOf(connectToPrometheus({.url = "http://me:secret@host"}, nullptr, {})),
              Not(HasSubstr("secret")));
}

TEST(Profiler, FailsOnAReplyThatIsNotPrometheuss) {
  const auto proxy = std::make_shared<test::RecordingClient>(
      [](const http::Request&) { return http::Response{.body = "<html>sign in"}; });
  EXPECT_EQ(test::errorOf(Profiler({proxy, "", {}}, 10min).read({}, {})),
            "cannot query Prometheus: HTTP 200: <html>sign in");
}

TEST(Exporter, KeepsUsersTextAsTextNeverLowersACounterAndForgetsADeletedJob) {
  api::TrainingJob job = test::job(R"(gpu: {}, model: {name: 'a"} 1'})");
  Exporter exporter;
  for (const double usd : {12.5, 12.0}) {
    job.status.cost.meter.settled = Money::fromUsd(usd);
    exporter.show(job);
  }
  EXPECT_THAT(
      exporter.render(),
      HasSubstr(R"(trimtab_job_spend_usd_total{model="a\"} 1",namespace="team",training_job="job"} 12.5)"));
  EXPECT_THAT(exporter.render(), Not(HasSubstr("utilization")));
  exporter.hide(job.meta.uid);
  EXPECT_THAT(exporter.render(), Not(HasSubstr("trimtab_job")));
}

TEST(Exporter, KeepsATotalsSeriesWhenTheLedgersLabelChanges) {
  api::LedgerPage totals;
  totals.add({.ns = "n", .pool = "p", .labels = {{"team", "vision"}}}, {Money::fromUsd(7)});
  Exporter exporter("project");
  exporter.show(LedgerView{.totals = &totals});
  EXPECT_THAT(exporter.render(),
              HasSubstr(R"(trimtab_ledger_spend_usd{namespace="n",pool="p",team="vision",use="job"} 7)"));
}

}  // namespace
}  // namespace trimtab::metrics
