#include "cli/jobs/jobs_report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "cli/pictures/chart.hpp"
#include "studies/job_features.hpp"

namespace fascicle::cli {
namespace {

using studies::JobForecast;
using Rate = double (*)(const Confusion&);

constexpr double top_share = 0.1;

Json forecast_json(const JobForecast& forecast) {
  return {{"tp", forecast.counts.tp},
          {"fp", forecast.counts.fp},
          {"fn", forecast.counts.fn},
          {"tn", forecast.counts.tn},
          {"sensitivity", forecast.metrics.sensitivity},
          {"precision", forecast.metrics.precision},
          {"accuracy", forecast.metrics.accuracy},
          {"auc", forecast.metrics.auc},
          {"lift_at_10", forecast.lift_at(top_share)}};
}

// Its name, and then the figures in the order of `forecast_json`.
std::vector<std::string> forecast_column(const std::string& name, const JobForecast& forecast) {
  const auto percent = [](double share) { return std::isnan(share) ? "-" : fmt::format("{:.2f}%", 100 * share); };
  const ClassMetrics& metrics = forecast.metrics;
  return {name,
          fmt::to_string(forecast.counts.tp),
          fmt::to_string(forecast.counts.fp),
          fmt::to_string(forecast.counts.fn),
          fmt::to_string(forecast.counts.tn),
          percent(metrics.sensitivity),
          percent(metrics.precision),
          percent(metrics.accuracy),
          std::isnan(metrics.auc) ? "-" : fmt::format("{:.3f}", metrics.auc),
          percent(forecast.lift_at(top_share))};
}

// Leaves out the corners that lie within a pixel of both neighbours.
Chart::Curve sensitivity_curve(const std::string& name, std::size_t colour, std::span<const Cut> cuts, Rate across) {
  const auto cell = [&](std::size_t i) {
    return std::floor(1000 * (across(cuts[i].counts) + studies::sensitivity(cuts[i].counts)));
  };
  Chart::Curve curve{name, colour};
  for (std::size_t i = 0; i < cuts.size(); ++i) {
    if (i > 0 && i + 1 < cuts.size() && cell(i - 1) == cell(i + 1)) continue;
    curve.x.push_back(float(100 * across(cuts[i].counts)));
    curve.y.push_back(float(100 * studies::sensitivity(cuts[i].counts)));
  }
  return curve;
}

void write_cuts(const std::filesystem::path& file, const JobForecasts& forecasts, const std::string& across_name,
                Rate across) {
  TableWriter table(file,
                    {{"predictor", {"network", "rule"}}, {"threshold"}, {across_name}, {"sensitivity"}, {"precision"}});
  float predictor = 0;
  for (const JobForecast* forecast : {&forecasts.network, &forecasts.rule}) {
    for (const auto& [threshold, counts] : forecast->curve) {
      const std::size_t flagged = counts.tp + counts.fp;
      table.write(std::array{predictor, threshold, float(across(counts)), float(studies::sensitivity(counts)),
                             flagged == 0 ? 1 : float(counts.tp) / float(flagged)});
    }
    ++predictor;
  }
  table.commit();
}

void draw_cuts(const std::filesystem::path& file, const JobForecasts& forecasts, Chart chart, Rate across) {
  chart.y_name = "failed jobs found, %";
  Chart::Curve chance = sensitivity_curve("chance", 6, forecasts.never_fails.curve, across);
  chance.dashed = true;
  Chart::Curve chosen = sensitivity_curve("at the threshold", 0, {{{0, forecasts.network.counts}}}, across);
  chosen.line = false;
  chosen.markers = true;
  chart.curves = {sensitivity_curve("network", 0, forecasts.network.curve, across), chosen,
                  sensitivity_curve("last similar job", 1, forecasts.rule.curve, across), chance};
  write_text(file, chart.svg());
}

// `fill` appends the rest of a job's row. Numbers of over 24 bits would be rounded in a float, so those go as text.
template <typename Fill>
void write_job_rows(const std::filesystem::path& file, std::span<const JobRecord> jobs,
                    std::span<const std::string> names, Fill fill) {
  const bool as_text = std::ranges::any_of(jobs, [](const JobRecord& job) { return float(job.number) != job.number; });
  std::vector<TableWriter::Column> columns{{"job"}};
  if (as_text) {
    for (const JobRecord& job : jobs) columns[0].labels.push_back(fmt::to_string(job.number));
  }
  for (const std::string& name : names) columns.push_back({name});
  columns.push_back({"failed"});
  TableWriter table(file, std::move(columns));
  std::vector<float> row;
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    row = {as_text ? float(i) : float(jobs[i].number)};
    fill(i, row);
    table.write(row);
  }
  table.commit();
}

}  // namespace

void JobForecasts::print() const {
  const std::vector<std::vector<std::string>> columns{
      {"", "failures found (TP)", "false alarms (FP)", "failures missed (FN)", "successes passed (TN)", "sensitivity",
       "precision", "accuracy", "AUC", "lift at 10%"},
      forecast_column("network", network),
      forecast_column("last similar job", rule),
      forecast_column("never fails", never_fails)};
  std::vector<std::vector<std::string>> rows(columns[0].size());
  for (const std::vector<std::string>& column : columns) {
    for (std::size_t row = 0; row < rows.size(); ++row) rows[row].push_back(column[row]);
  }
  print_table(rows);
}

Json JobForecasts::json() const {
  Json object = forecast_json(network);
  object["rule"] = forecast_json(rule);
  object["never_fails"] = forecast_json(never_fails);
  return object;
}

void JobForecasts::write_report(const Report& report) const {
  write_cuts(report / "lift.csv", *this, "share_flagged", studies::share_flagged);
  draw_cuts(report / "lift.svg", *this, {"Lift", "jobs taken, by falling score, %"}, studies::share_flagged);
  write_cuts(report / "roc.csv", *this, "false_alarm_rate", studies::false_alarm_rate);
  draw_cuts(report / "roc.svg", *this,
            {fmt::format("ROC: AUC {:.3f}, and {:.3f} for the last similar job", network.metrics.auc, rule.metrics.auc),
             "successful jobs flagged, %"},
            studies::false_alarm_rate);
}

void JobForecasts::write_predictions(const std::filesystem::path& file, std::span<const JobRecord> jobs) const {
  write_job_rows(file, jobs, std::array<std::string, 3>{"score", "predicted", "rule"},
                 [&](std::size_t job, std::vector<float>& row) {
                   const auto [truth, predicted, score] = network.predictions[job];
                   row.insert(row.end(), {score, float(predicted), rule.predictions[job].score, float(truth)});
                 });
}

void write_job_features(const std::filesystem::path& file, std::span<const JobRecord> jobs, const Data& features,
                        std::span<const std::string> names) {
  const Data chosen = studies::select_features(features, names, 0, jobs.size());
  write_job_rows(file, jobs, names, [&](std::size_t job, std::vector<float>& row) {
    std::ranges::copy(std::span(chosen.inputs).subspan(job * names.size(), names.size()), std::back_inserter(row));
    row.push_back(chosen.targets[job]);
  });
}

}  // namespace fascicle::cli
