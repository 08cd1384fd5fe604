// The lines here follow each trainer's source, which core/progress/formats.cpp names.
#include "core/progress/step_tracker.h"

#include <cmath>
#include <random>

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/files.h"

namespace trimtab::progress {
namespace {

using testing::DoubleNear;
using testing::Optional;

std::string stamp(double seconds) { return formatMicroTime(Time(480'000h) + fromSeconds(seconds)) + " "; }

std::string bar(const std::string& title, int count, int size, int elapsed, const char* rate = "2.00it/s") {
  return fmt::format("\r{}{:3}%|█▌   | {}/{} [{:02}:{:02}<01:00, {}]", title, 100 * count / size, count, size,
                     elapsed / 60, elapsed % 60, rate);
}

// Draws two steps per second.
std::string bars(const std::string& title, int from, int to, int size) {
  std::string text;
  for (int count = from; count <= to; ++count) text += bar(title, count, size, count / 2);
  return text;
}

std::string line(const std::string& text, double at = 0) { return stamp(at) + text + "\n"; }

Reading readAll(const std::string& log, Expectation expected = {}) {
  expected.window = 1min;
  return StepTracker(expected).read(line("starting") + log);
}

auto isAt(std::optional<std::int64_t> step, std::optional<std::int64_t> total) {
  return AllOf(testing::Field("step", &Reading::step, step), testing::Field("total", &Reading::total, total));
}

TEST(StepLines, OfEachFrameworkGiveTheCompletedSteps) {
  EXPECT_THAT(
      readAll(line("Config param steps: 900") + line("I0102 metric_logger.py:179] completed step: 41, "
                                                     "seconds: 0.512, TFLOP/s/device: 90.1, loss: 3.2")),
      isAt(42, 900));
  EXPECT_THAT(readAll(line(" [2027-01-02 03:04:05] iteration       42/     900 | consumed samples:  1344 | "
                           "lm loss: 3.2 |") +
                      line(" validation loss at iteration 50 | lm loss value: 3.1 |") +
                      line("Evaluating iter 10/20")),
              isAt(42, 900));
  EXPECT_THAT(readAll(line("[default0]:Training epoch 0, iteration 41/899 | lr: 1e-06 | global_step: 41 | "
                           "reduced_train_loss: 3.2")),
              isAt(42, 900));
  EXPECT_THAT(
      readAll(
          line("Training epoch 2, iteration 1/19 | lr: 1e-06 | global_step: 41 | reduced_train_loss: 3.2")),
      isAt(42, std::nullopt));
  EXPECT_THAT(readAll(line("Trainer is initialized with sequence length 8192, total steps 900 (warmup 20)") +
                      line("[rank0]:[titan] - INFO - \x1b[31mstep: 42  \x1b[32mloss:  3.2000  \x1b[34mtps: "
                           "5,100\x1b[39m") +
                      line("[titan] - INFO - \x1b[33mvalidate step: 50  \x1b[32mloss:  3.1000")),
              isAt(42, 900));
}

// Keras 3.15 and Lightning 2.6 wrote these, in three epochs of ten batches with a validation after each.
TEST(RecordedLogs, CountEveryTrainingBatchAndNothingElse) {
  for (const std::string name : {"keras", "lightning"}) {
    SCOPED_TRACE(name);
    const std::string log = readFile(TRIMTAB_SOURCE_DIR "/tests/fixtures/logs/" + name + ".log").value();
    std::vector<std::int64_t> steps;
    for (std::size_t end = 0; (end = log.find_first_of("\r\n", end + 1)) != std::string::npos;)
      steps.push_back(readAll(log.substr(0, end + 1)).step.value_or(0));
    EXPECT_TRUE(std::ranges::is_sorted(steps));
    EXPECT_THAT(steps, testing::IsSupersetOf({1, 10, 15, 20, 29}));
    EXPECT_THAT(readAll(log), isAt(30, name == "keras" ? std::optional(30) : std::nullopt));
  }
}

TEST(StepLines, WinOverAnyBar) {
  const std::string step = line(" iteration        7/     900 | lm loss: 3.2 |");
  EXPECT_THAT(readAll(line(bars("", 0, 50, 50)) + step + line(bars("", 0, 80, 80))), isAt(7, 900));
}

TEST(StepLines, ThatArriveInBurstsGiveTheTrueSpeed) {
  std::string log;
  for (int step = 1; step <= 400; ++step)
    log += line(fmt::format("iter {}", step), 20 * std::ceil(step / 80.0));
  const Reading reading = readAll(log, {.pattern = R"(iter (\d+))"});
  EXPECT_THAT(reading.stepsPerSecond, Optional(DoubleNear(4, 0.01)));
  EXPECT_EQ(reading.cadence, 20s);
}

TEST(Pattern, IsTheOnlyFormatTriedAndTakesOnlyNumbers) {
  const Expectation expected{.pattern = R"(at (\S+) of)"};
  EXPECT_THAT(readAll(line("at 1,200 of many") + line(bars("", 0, 9, 9)) + line("at -3 of") +
                          line("at 99999999999999999999 of"),
                      expected),
              isAt(1200, std::nullopt));
}

TEST(Pattern, MayGiveTheTotalInASecondGroup) {
  EXPECT_THAT(readAll(line("batch 7 of 90"), {.pattern = R"(batch (\d+) of (\d+))"}), isAt(7, 90));
}

TEST(Pattern, WaitsForTheRestOfANumberThatWasCut) {
  StepTracker tracker({.pattern = R"(iter (\d+))"});
  EXPECT_EQ(tracker.read(line("iter 1199") + stamp(1) + "iter 12").step, 1199);
  EXPECT_EQ(tracker.read(line("iter 1199") + stamp(1) + "iter 1200\n").step, 1200);
}

TEST(Tqdm, GivesItsSpeedByItsOwnClock) {
  const Reading reading = readAll(line(bars("", 0, 301, 1000)));
  EXPECT_THAT(reading, isAt(301, 1000));
  EXPECT_THAT(reading.stepsPerSecond, Optional(DoubleNear(2, 0.01)));
}

TEST(Tqdm, ThatResumesDoesNotCountTheJumpAsSpeed) {
  std::string log = bar("", 0, 9000, 0, "?it/s");
  for (int second = 1; second <= 30; ++second) log += bar("", 5000 + second, 9000, second, "900.00it/s");
  EXPECT_THAT(readAll(line(log), {.startStep = 5000}).stepsPerSecond, Optional(DoubleNear(1, 0.01)));
}

TEST(Tqdm, OfOtherWorkIsNotTheRun) {
  for (const std::string& other :
       {std::string("\rmodel.safetensors:  45%|██| 1.2G/2.7G [00:10<00:12, 120MB/s]"),
        std::string("\r 45%|██| 76800000/170498071 [00:10<00:12, 7680000.00B/s]"),
        bar("Loading checkpoint shards: ", 2, 4, 9), bar("Fetching 12 files: ", 2, 12, 9),
        bar("Map: ", 500, 900, 9, "55.00 examples/s"), bar("Generating train split: ", 5, 9, 9),
        bar("Evaluating: ", 5, 9, 9), bar("Validation DataLoader 0: ", 5, 9, 9),
        bar("Sanity Checking DataLoader 0: ", 1, 2, 9), bar("Epoch 2 [val]: ", 5, 9, 9),
        bar("", 5, 9, 9, "1.80s/file")})
    EXPECT_EQ(readAll(line(other)), Reading{}) << other;
}

// Hugging Face's Trainer gives neither its training bar nor its evaluation bar a title.
TEST(Tqdm, WithoutATitleIsToldFromItsEvaluations) {
  const std::string training = bars("", 0, 100, 400);
  const std::string nested = line(bar("", 1500, 5000, 700) + "\x1b[A");
  EXPECT_THAT(readAll(line(training) + nested), isAt(100, 400));
  EXPECT_THAT(readAll(line(bar("", 900, 900, 30)) + line(training)), isAt(100, 400));
  EXPECT_THAT(readAll(line(bars("", 0, 400, 400)) + line(bars("", 0, 20, 50))), isAt(400, 400));
  EXPECT_EQ(readAll(line(bars("", 0, 20, 50)), {.total = 400}), Reading{});
}

TEST(Tqdm, ThatStartsAgainCoversAnEpoch) {
  const Reading reading = readAll(line(bars("", 0, 100, 100)) + line(bars("", 0, 30, 100)));
  EXPECT_THAT(reading, isAt(130, std::nullopt));
  EXPECT_THAT(reading.stepsPerSecond, Optional(DoubleNear(2, 0.05)));
  EXPECT_THAT(readAll(line(bars("", 0, 30, 100)), {.startStep = 520}), isAt(530, std::nullopt));
}

TEST(Tqdm, ThatNamesItsEpochCountsFromTheStartOfTheRun) {
  EXPECT_THAT(readAll(line(bar("Epoch 3: ", 30, 100, 15, " 2.00it/s, v_num=0"))), isAt(330, std::nullopt));
  EXPECT_THAT(readAll(line(bar("Epoch 3/10: ", 30, 100, 15))), isAt(230, 1000));
  EXPECT_THAT(readAll(line("Epoch 3/10") + line(bars("", 0, 30, 100))), isAt(230, 1000));
  EXPECT_THAT(readAll(line("\rEpoch 0: :  10%|█| 100/1000 [00:10<01:30, v_num=0, reduced_train_loss=3.2]")),
              isAt(100, std::nullopt));
}

TEST(Tqdm, ThatNamesAnEpochWithoutATotalCountsFromOneUnlessShownOtherwise) {
  EXPECT_EQ(readAll(line(bar("Epoch 3: ", 30, 100, 15))).step, 230);
  EXPECT_EQ(readAll(line(bar("Epoch 3: ", 30, 100, 15)), {.startStep = 320}).step, 330);
}

TEST(Tqdm, OfTheWholeRunMayNameEachEpoch) {
  EXPECT_THAT(readAll(line(bar("Epoch 2/3: ", 1500, 3000, 750)), {.total = 3000}), isAt(1500, 3000));
  EXPECT_THAT(readAll(line(bars("Epoch 1/3: ", 0, 100, 300) + bars("Epoch 2/3: ", 100, 150, 300))),
              isAt(150, 300));
}

TEST(Tqdm, ThatIsFarLongerThanTheRunIsOtherWork) {
  EXPECT_EQ(readAll(line(bar("", 30000, 50000, 60)), {.total = 1000}), Reading{});
}

TEST(Tqdm, OfTwoProcessesOutOfStepIsOneBar) {
  EXPECT_THAT(readAll(line(bars("", 0, 50, 100) + bars("", 49, 60, 100))), isAt(60, 100));
}

TEST(Tqdm, HasACadenceOnlyOnceTwoPiecesHaveReachedTheLog) {
  StepTracker tracker({.window = 1min});
  EXPECT_EQ(tracker.read(stamp(0) + bars("", 0, 201, 900)).cadence, std::nullopt);
  EXPECT_EQ(tracker.read(stamp(0) + bars("", 0, 401, 900)).cadence, 100s);
}

TEST(Keras, CountsAcrossEpochsAndLeavesOutTheEvaluation) {
  const auto draw = [](int count, int size, const char* rest) {
    return fmt::format("\b\b\b\r\x1b[1m{:3}/{}\x1b[0m \x1b[32m━━━\x1b[0m\x1b[37m━━\x1b[0m \x1b[1m{}", count,
                       size, rest);
  };
  const std::string log = line("Epoch 2/2") + line(draw(1, 100, "49s\x1b[0m 500ms/step - loss: 0.3") +
                                                   draw(50, 100, "25s\x1b[0m 500ms/step - loss: 0.3") +
                                                   draw(100, 100, "50s\x1b[0m 500ms/step - loss: 0.3"));
  const Reading reading = readAll(log + line(draw(5, 100, "1s\x1b[0m 9ms/step - loss: 0.2")) +
                                  line(draw(5, 30, "1s\x1b[0m 9ms/step - loss: 0.2")));
  EXPECT_THAT(reading, isAt(200, 200));
  EXPECT_THAT(reading.stepsPerSecond, Optional(DoubleNear(2, 0.01)));
  EXPECT_EQ(readAll(line(draw(5, 30, "1s\x1b[0m 9ms/step"))), Reading{});
  EXPECT_THAT(readAll(line("Epoch 2/5") + line("\r 45/100 [====>.....] - ETA: 1:05 - loss: 0.3")),
              isAt(145, 500));
  EXPECT_THAT(readAll(line("Epoch 2/5") + line("100/100 - 3s - 30ms/step - loss: 0.3")), isAt(200, 500));
}

// Each tail is the last few pieces of the log, cut anywhere, and the first piece gets a timestamp.
TEST(Tails, ThatOverlapOrLeaveGapsNeverMakeTheStepGoBack) {
  const std::string log = bars("", 0, 2000, 2000);
  for (const std::size_t stride : {700U, 3700U, 3900U, 9000U}) {
    StepTracker tracker({.window = 1min});
    Reading last;
    for (std::size_t end = 4000; end < log.size(); end += stride) {
      const Reading reading = tracker.read(stamp(static_cast<double>(end)) + log.substr(end - 4000, 4000));
      EXPECT_GT(reading.step, last.step);
      EXPECT_EQ(reading.total, 2000);
      last = reading;
    }
    EXPECT_THAT(last.stepsPerSecond, Optional(DoubleNear(2, 0.02)));
    EXPECT_EQ(tracker.read("").step, last.step);
  }
}

TEST(Tails, OfBinaryDataGiveNoReadingAndHideNone) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): The test must repeat.
  std::string noise(256UL << 10U, '\0');
  for (char& each : noise) each = static_cast<char>(random());
  EXPECT_EQ(readAll(noise), Reading{});
  EXPECT_THAT(readAll(noise + "\n" + line("\xff\xfe completed step: 4, seconds: 1")), isAt(5, std::nullopt));
}

}  // namespace
}  // namespace trimtab::progress
