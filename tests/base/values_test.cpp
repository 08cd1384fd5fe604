#include <gmock/gmock.h>

#include "base/money.h"
#include "base/quantity.h"
#include "base/text.h"
#include "tests/support/resources.h"

namespace trimtab {
namespace {

using testing::HasSubstr;

TEST(Duration, ReadsEveryUnitAndTheirSums) {
  EXPECT_EQ(parseDuration("250ms"), 250ms);
  EXPECT_EQ(parseDuration("0s"), 0s);
  EXPECT_EQ(parseDuration("1h30m"), 90min);
  EXPECT_EQ(parseDuration("1.5h"), 90min);
  EXPECT_EQ(parseDuration("2d"), 48h);
}

TEST(Duration, RefusesWhatIsNotOne) {
  for (const char* text : {"", "10", "h", "-5m", "5 m", "1.2.3s", "10min", "5m!", "1e3s"}) {
    EXPECT_THAT(test::errorOf(parseDuration(text)), HasSubstr("write it like")) << text;
  }
}

TEST(Duration, SaturatesInsteadOfOverflowing) {
  EXPECT_EQ(parseDuration("99999999999999999999999d"), 24h * 36500);
  EXPECT_EQ(doubling(1s, 1000, 30s), 30s);
  EXPECT_EQ(doubling(1s, 3, 30s), 4s);
}

TEST(Duration, PrintsItsTwoLargestUnits) {
  EXPECT_EQ(formatDuration(51h + 20min), "2d3h");
  EXPECT_EQ(formatDuration(10min), "10m");
  EXPECT_EQ(formatDuration(45400ms), "45s");
  EXPECT_EQ(formatDuration(500ms), "500ms");
}

TEST(Time, ReadsOffsetsAndFractionsAndWritesUtc) {
  const Time time = parseTime("2027-01-02T05:04:05.25+02:00").value();
  EXPECT_EQ(formatTime(time), "2027-01-02T03:04:05.250Z");
  EXPECT_EQ(formatMicroTime(time), "2027-01-02T03:04:05.250000Z");
  EXPECT_EQ(parseTime("1970-01-01T00:01:00Z"), Time(1min));
  EXPECT_FALSE(parseTime("2027-01-02T03:04:05"));
  EXPECT_FALSE(parseTime("tomorrow"));
  EXPECT_FALSE(parseTime("infinite-future"));
  EXPECT_FALSE(parseTime("999999999999-01-01T00:00:00Z"));
  EXPECT_TRUE(parseTime("0001-01-01T00:00:00Z"));
}

template <class A, class B>
constexpr bool kCanAdd = requires(A a, B b) { a + b; };
static_assert(kCanAdd<Money, Money> && !kCanAdd<Money, HourlyRate>);

TEST(Money, IsARateTimesADuration) {
  EXPECT_EQ(HourlyRate::fromUsd(8.70) * 90min, Money::fromUsd(13.05));
  EXPECT_EQ(formatMoney(Money::fromUsd(1234567.891)), "$1,234,567.89");
  EXPECT_EQ(formatMoney(Money::fromUsd(-0.0042)), "-$0.0042");
  EXPECT_EQ(formatRate(HourlyRate::fromUsd(8.71)), "$8.71/h");
}

TEST(Meter, NeverFallsEvenIfTheClockDoes) {
  Meter meter;
  meter.changeRate(HourlyRate::fromUsd(10), Time(1h));
  meter.changeRate(HourlyRate::fromUsd(2), Time(3h));
  meter.changeRate(HourlyRate::fromUsd(2), Time(2h));
  EXPECT_EQ(meter.at(Time(2h)), Money::fromUsd(20));
  EXPECT_EQ(meter.at(Time(4h)), Money::fromUsd(22));
}

TEST(Quantity, FollowsKubernetes) {
  EXPECT_EQ(parseQuantity("1.5Gi"), 1536 * 1024 * 1024);
  EXPECT_EQ(parseQuantity("1E"), 1e18);
  EXPECT_EQ(parseQuantity("1E3"), 1e3);
  EXPECT_EQ(parseQuantity(".5"), 0.5);
  EXPECT_EQ(parseQuantity("500m"), 0.5);
  for (const char* text : {"1K", "160GB", "", "inf", "nan"}) EXPECT_FALSE(parseQuantity(text)) << text;
}

TEST(Count, HasManySpellings) {
  for (const char* text : {"8B", "8b", "8e9", "8000000000", "8000M", "0.008T"})
    EXPECT_EQ(parseCount(text), 8e9) << text;
  EXPECT_FALSE(parseCount("8 billion"));
}

TEST(Text, IsShortenedBetweenCharacters) { EXPECT_EQ(shorten("ab××××", 8), "ab×..."); }

// Running jobs' objects are found by names that hold this hash.
TEST(Text, HashesAsFnv1a) { EXPECT_EQ(stableHash("foobar"), "bf9cf968"); }

}  // namespace
}  // namespace trimtab
