#include "sandbox/container_log.h"

#include <filesystem>
#include <fstream>

#include <gtest/gtest.h>

namespace trimtab::sandbox {
namespace {

TEST(ContainerLog, HoldsBackAnUnfinishedLineAndStampsOnlyItsStart) {
  ContainerLog log(testing::TempDir() + "container-log-" + std::to_string(getpid()));
  const auto write = [&](const std::string& file, const std::string& text) {
    std::ofstream(file, std::ios::app) << text;
    log.collect(Time(1'800'000'000s));
  };
  write(log.outputFile(), "line\n");
  write(log.errorFile(), "\rbar");
  EXPECT_EQ(log.read({}), "line\n");

  constexpr std::size_t kPiece = 16UL << 10U;
  write(log.errorFile(), std::string(2 * kPiece, '#'));
  const std::string stamp = "2027-01-15T08:00:00.000000000Z ";
  EXPECT_EQ(log.read({.tailLines = 2, .timestamps = true}),
            stamp + "\rbar" + std::string(2 * kPiece - 4, '#'));
  EXPECT_EQ(log.read({.limitBytes = 2}), "li");
  log.collect(Time(1'800'000'000s), true);
  EXPECT_EQ(log.read({.tailLines = 1}), "####");
  for (const std::string& file : {log.outputFile(), log.errorFile()}) std::filesystem::remove(file);
}

}  // namespace
}  // namespace trimtab::sandbox
