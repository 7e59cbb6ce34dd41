#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "formats/io/output_file.hpp"
#include "tests/cli/program.hpp"
#include "tests/formats/scratch.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/job_logs.hpp"

namespace fascicle::test {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class Jobs : public InScratchFolder {
 protected:
  Jobs() { write_file("log.swf", swf_text(jobs_)); }

  static std::vector<float> features_of(const std::string& words) {
    succeed("jobs --epochs 0 --instances 1 --write-features features.csv " + words);
    return all_numbers("features.csv").inputs;
  }

  std::vector<JobRecord> jobs_ = random_jobs(600, 1);
};

std::vector<int> confusion_in(const json& result) { return {result["tp"], result["fp"], result["fn"], result["tn"]}; }

TEST_F(Jobs, FeaturesFollowTheirDefinitions) {
  for (unsigned seed = 0; seed < 5; ++seed) {
    const std::vector<JobRecord> jobs = random_jobs(200, seed);
    write_file("log.swf", swf_text(jobs));
    EXPECT_TRUE(near(features_of("log.swf"), features_by_definition(jobs, true), 1e-6)) << seed;
    EXPECT_TRUE(near(features_of("log.swf --history paper"), features_by_definition(jobs, false), 1e-6)) << seed;
  }
}

TEST_F(Jobs, NoFeatureKnowsHowAJobStillRunningWillEnd) {
  constexpr std::size_t width = 17;
  constexpr std::size_t job = 400;
  const auto row = [&](const std::string& history) {
    write_file("log.swf", swf_text(jobs_));
    const std::vector<float> all = features_of("log.swf --history " + history);
    return std::vector(&all[job * width], &all[job * width + width - 1]);
  };
  jobs_[job - 1].user = jobs_[job].user;
  jobs_[job - 1].run_time = 100;
  const std::vector<float> causal = row("causal");
  const std::vector<float> paper = row("paper");
  for (JobRecord& other : jobs_) {
    const double end = other.submitted + std::max(other.wait, 0.0) + std::max(other.run_time, 0.0);
    if (&other < &jobs_[job] && end <= jobs_[job].submitted) continue;
    other.status = other.status == 1 ? 0 : 1;
    other.run_time += 50;
    other.cpu_time += 50;
  }
  EXPECT_EQ(row("causal"), causal);
  EXPECT_NE(row("paper"), paper);
}

TEST_F(Jobs, AnUntidyLogGivesTheCleanOnesResultAndCountsWhatItSkips) {
  const std::vector<float> clean = features_of("log.swf");
  std::ranges::stable_sort(jobs_, std::greater(), &JobRecord::submitted);
  jobs_.insert(jobs_.begin() + 9, {{.submitted = 5}, {.submitted = 5, .status = 2}, {.status = 1}});
  std::string text = "\xEF\xBB\xBF";
  for (const char c : swf_text(jobs_)) text += c == '\n' ? " \r\n\r\n  " : c == ' ' ? "\t " : std::string(1, c);
  formats::OutputFile packed("untidy.swf.gz");
  packed.write(text);
  packed.commit();
  EXPECT_EQ(features_of("untidy.swf.gz"), clean);
  EXPECT_THAT(succeed("jobs - --epochs 0 < untidy.swf.gz").out,
              HasSubstr("3 records skipped: 2 with no outcome, 1 with no submit time"));
}

TEST_F(Jobs, LongJobNumbersKeepTheirDigits) {
  for (JobRecord& job : jobs_) job.number += 123'456'000;
  write_file("log.swf", swf_text(jobs_));
  succeed("jobs log.swf --epochs 0 --predictions scores.csv");
  for (const JobRecord& job : std::span(jobs_).last(4))
    EXPECT_THAT(read_file("scores.csv"), HasSubstr(fmt::format("\n{},", job.number)));
}

TEST_F(Jobs, TheFiguresAreThoseOfThePredictions) {
  const json result = json_of("jobs log.swf --threshold 0.6 --predictions scores.csv --report report");
  const std::vector<float> rows = all_numbers("scores.csv").inputs;  // job, score, predicted, rule, failed
  ASSERT_EQ(rows.size(), 180 * 5);
  EXPECT_EQ(rows[0], jobs_[420].number);
  std::vector<int> network(4);
  std::vector<int> rule(4);
  double wins = 0;
  for (std::size_t i = 0; i < rows.size(); i += 5) {
    EXPECT_EQ(rows[i + 2], rows[i + 1] > 0.6F);
    ++network.at(std::size_t(3 - 2 * rows[i + 2] - rows[i + 4]));
    ++rule.at(std::size_t(3 - 2 * rows[i + 3] - rows[i + 4]));
    for (std::size_t k = 0; k < rows.size(); k += 5) {
      if (rows[i + 4] > rows[k + 4]) wins += rows[i + 1] == rows[k + 1] ? 0.5 : double(rows[i + 1] > rows[k + 1]);
    }
  }
  const double failed = network[0] + network[2];
  EXPECT_EQ(confusion_in(result), network);
  EXPECT_EQ(confusion_in(result["rule"]), rule);
  EXPECT_NEAR(result["sensitivity"], network[0] / failed, 1e-6);
  EXPECT_TRUE(result["precision"].is_number());
  EXPECT_EQ(result["product_precision"], "float32");
  EXPECT_NEAR(result["auc"], wins / failed / (180 - failed), 1e-6);
  EXPECT_NEAR(result["never_fails"]["accuracy"], 1 - failed / 180, 1e-6);
  EXPECT_NEAR(result["never_fails"]["lift_at_10"], 0.1, 1e-6);
  EXPECT_GT(result["auc"], 0.7);
  for (const std::string curve : {"report/lift", "report/roc"}) {
    EXPECT_THAT(read_file(curve + ".svg"), AllOf(HasSubstr("last similar job"), Not(HasSubstr("nan"))));
    EXPECT_THAT(read_file(curve + ".csv"), HasSubstr("\nrule,1,0,0,"));
  }
}

TEST_F(Jobs, TheTestPartHasNoSayInTheModel) {
  const json result = json_of("jobs log.swf --epochs 3 -o before.safetensors");
  const auto failed = std::count_if(jobs_.begin(), jobs_.begin() + 420, [](auto& job) { return job.status != 1; });
  EXPECT_EQ(result["training_jobs"], 2 * failed * 4 / 7);
  EXPECT_EQ(result["validation_jobs"], 2 * failed - 2 * failed * 4 / 7);
  for (JobRecord& job : std::span(jobs_).subspan(420)) job = {.submitted = 5e7, .requested_time = 7e8, .status = 0};
  write_file("log.swf", swf_text(jobs_));
  succeed("jobs log.swf --epochs 3 -o after.safetensors");
  EXPECT_EQ(read_file("after.safetensors"), read_file("before.safetensors"));
}

TEST_F(Jobs, ASavedModelScoresALaterLogAsItDidTheTestPart) {
  const std::string settings = " --history paper --threshold 0.7";
  for (const std::string model : {"m.safetensors", "m.json"}) {
    succeed("jobs log.swf --features paper --hidden 4 --epochs 5 --write-features f.csv --predictions test.csv -o " +
            model + settings);
    const json applied =
        json_of("jobs log.swf --predictions all.csv --model " + model + (model == "m.json" ? settings : ""));
    EXPECT_EQ(applied["test_jobs"], 600);
    const std::vector<float> tested = all_numbers("test.csv").inputs;
    const std::vector<float> all = all_numbers("all.csv").inputs;
    EXPECT_TRUE(near(tested, std::vector<double>(all.end() - std::ssize(tested), all.end()), 1e-5));
    EXPECT_NEAR(json_of("test " + model + " f.csv")["auc"], applied["auc"], 1e-3);
  }
}

// Models that have been saved rely on these names.
TEST_F(Jobs, AModelNamesItsFeaturesAndNotesItsHistory) {
  Model rule{mlp({1, 1}), {8, -4}};
  rule.network.columns.inputs = {"similar_last_failed"};
  rule.notes = {{"--history", "paper"}, {"--threshold", "0.25"}};
  write_model("rule.safetensors", rule);
  const json result = json_of("jobs log.swf --model rule.safetensors");
  EXPECT_EQ(confusion_in(result), confusion_in(result["rule"]));
  EXPECT_EQ(result["history"], "paper");
  EXPECT_EQ(result["threshold"], 0.25);
  features_of("log.swf");
  EXPECT_THAT(read_file("features.csv"),
              testing::StartsWith("job,processors,requested_memory,requested_time,user_last_failed,"
                                  "application_last_failed,similar_last_failed,similar_run_time,similar_cpu_time,"
                                  "since_similar_submitted,since_user_submitted,user_recent_rate,similar_recent_rate,"
                                  "size_recent_rate,user_failure_rate,since_user_ended,failed\n"));
}

TEST_F(Jobs, TrainRebalancesTheFeaturesForAModelThatJobsApplies) {
  features_of("log.swf");
  const auto failed = std::count_if(jobs_.begin(), jobs_.begin() + 300, [](auto& job) { return job.status != 1; });
  EXPECT_THAT(succeed("train mlp:_,_ features.csv --ignore job,processors --split 50/0/50 --split-order file "
                      "--rebalance 0.5 --epochs 50 -o own.json")
                  .err,
              HasSubstr(fmt::format("rebalanced to {} rows", 2 * failed)));
  const json result = json_of("jobs log.swf --model own.json");
  EXPECT_EQ(result["features"].size(), 14);
  EXPECT_GT(result["auc"], 0.7);
}

TEST_F(Jobs, ARequestBeyondAllThatWasLearntCountsAsTheLargest) {
  succeed("jobs log.swf --scale linear --epochs 5 -o m.safetensors");
  const auto score = [&](double requested_time) {
    write_file("later.swf", swf_text({{.submitted = 0, .requested_time = requested_time, .status = 1}}));
    succeed("jobs later.swf --model m.safetensors --predictions scores.csv");
    return all_numbers("scores.csv").inputs[1];
  };
  EXPECT_NEAR(score(738738720), score(600), 1e-6);
  EXPECT_NE(score(0), score(600));
}

TEST_F(Jobs, WarnsOfAnUnknownFieldThatGivesTheLabelAway) {
  EXPECT_THAT(succeed("jobs log.swf --epochs 0").err, Not(HasSubstr("warning")));
  for (JobRecord& job : jobs_) job.status = job.user == -1 ? 5 : job.status;
  write_file("log.swf", swf_text(jobs_));
  const auto unknown = std::ranges::count(jobs_, -1, &JobRecord::user);
  EXPECT_THAT(succeed("jobs log.swf --epochs 0 --quiet").err,
              HasSubstr(fmt::format("an unknown user gives the label away: {0} of the {0} jobs", unknown)));
  EXPECT_THAT(succeed("jobs log.swf --epochs 0 --skip-unknown").err, Not(HasSubstr("warning")));
}

TEST_F(Jobs, ABadLogIsRefusedWithTheReason) {
  const auto attempt_on = [](const std::string& text) { return attempt("jobs " + write_file("bad.swf", text)); };
  const std::string text = swf_text(jobs_);
  EXPECT_THAT(attempt_on(text + "7 8 9\n"), ends_with_status(1, "bad.swf, line 603", "18", "has 3", "7 8 9"));
  EXPECT_THAT(attempt_on("; header\n1 x"), ends_with_status(1, "line 2", "\"x\""));
  EXPECT_THAT(attempt_on("; header\n"), ends_with_status(1, "has no jobs"));
  EXPECT_THAT(attempt_on(swf_text({{.submitted = 1}, {.submitted = 2}})), ends_with_status(1, "no job status"));
  EXPECT_THAT(attempt_on(swf_text(std::vector<JobRecord>(9, {.submitted = 1, .status = 1}))),
              ends_with_status(1, "nothing to learn"));
  formats::OutputFile packed("whole.gz");
  packed.write(text);
  packed.commit();
  const std::string bytes = read_file("whole.gz");
  EXPECT_THAT(attempt_on(bytes.substr(0, bytes.size() - 4)), ends_with_status(1, "cut short"));
}

TEST_F(Jobs, OptionsThatCannotApplyAreRefused) {
  EXPECT_THAT(attempt("jobs log.swf --model mlp:15,1"), ends_with_status(1, "named inputs"));
  for (const char* words : {"--model m.json --epochs 3", "--rebalance 1", "--threshold 1.5", "--hidden 4,0",
                            "--trainer pso --rate 0.1", "--particles 8", "--write-features log.swf"})
    EXPECT_EQ(attempt(fmt::format("jobs log.swf {}", words)).status, 2) << words;
}

struct ArchivedLog {
  std::string name;
  std::vector<int> counts;  // used, failed and skipped
  std::vector<int> paper_rule;
  std::vector<int> causal_rule;
  double auc;  // of another implementation's network
  std::vector<std::string> giveaways{};

  [[nodiscard]] std::string command() const {
    return fmt::format("jobs '{}/data/swf/{}-cln.swf.gz' --device cpu --threads 1 ", test_data().string(), name);
  }
};
std::ostream& operator<<(std::ostream& out, const ArchivedLog& log) { return out << log.name; }

const std::vector<ArchivedLog> archived_logs{
    {"CTC-SP2-1996-3.1", {77222, 16669, 0}, {2329, 1965, 2518, 16355}, {2086, 2476, 2761, 15844}, 0.737},
    {"LANL-CM5-1994-4.1", {122060, 20368, 0}, {3088, 2926, 3127, 27477}, {2983, 3023, 3232, 27380}, 0.828},
    {"LLNL-Atlas-2006-2.1",
     {43778, 21863, 0},
     {5630, 1134, 1565, 4805},
     {5590, 1195, 1605, 4744},
     0.913,
     {"processor count"}},
    {"LLNL-Thunder-2007-1.1",
     {119849, 16877, 1190},
     {2954, 1396, 1802, 29803},
     {2938, 1483, 1818, 29716},
     0.944,
     {"processor count"}},
    {"LPC-EGEE-2004-1.2",
     {234889, 27064, 0},
     {3930, 2273, 2271, 61993},
     {3485, 3190, 2716, 61076},
     0.948,
     {"requested time", "user"}},
    {"SDSC-Par-1996-3.1", {32135, 814, 0}, {88, 278, 280, 8995}, {53, 152, 315, 9121}, 0.882},
};

class ArchivedJobs : public InScratchFolder, public testing::WithParamInterface<ArchivedLog> {};

TEST_P(ArchivedJobs, MeetTheReferenceFigures) {
  FASCICLE_NEEDS_TEST_DATA();
  const ArchivedLog& log = GetParam();
  const json causal = json_of(log.command());
  EXPECT_EQ((std::vector<int>{causal["jobs"], causal["failed"], causal["skipped"]}), log.counts);
  EXPECT_EQ(confusion_in(causal["rule"]), log.causal_rule);
  EXPECT_GT(causal["auc"], log.auc - 0.015);
  std::vector<std::string> giveaways;
  for (const json& giveaway : causal["giveaways"]) giveaways.push_back(giveaway["field"]);
  EXPECT_EQ(giveaways, log.giveaways);

  const json last = json_of(log.command() + "--history paper --features last --epochs 30");
  EXPECT_EQ(confusion_in(last["rule"]), log.paper_rule);
  EXPECT_EQ(confusion_in(last), log.paper_rule);
}

INSTANTIATE_TEST_SUITE_P(, ArchivedJobs, testing::ValuesIn(archived_logs));

TEST_F(Jobs, ThePublishedStudyIsRepeatedOnTheSmallestLog) {
  FASCICLE_NEEDS_TEST_DATA();
  const ArchivedLog& log = archived_logs.back();
  EXPECT_NEAR(json_of(log.command() + "--history paper --features paper --trainer pso")["auc"], 0.797, 0.03);
  EXPECT_EQ(confusion_in(json_of(log.command() + "--features last")), log.causal_rule);
  EXPECT_EQ(json_of(log.command() + "--history paper --features last --rebalance 0")["sensitivity"], 0);
}

}  // namespace
}  // namespace fascicle::test
