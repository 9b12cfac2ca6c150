#pragma once

#include <map>

#include "loader/hold/engine.hpp"
#include "loader/statistics/passes/pass_cost.hpp"
#include "loader/statistics/passes/reuse/version_1.hpp"
#include "loader/statistics/saved/statistics_store.hpp"

namespace gridstream {

/// Gives the results of passes over the data.
class Passes {
 public:
  virtual ~Passes() = default;

  /// Of the stored channels.
  virtual PassResult statistics(const PassInput& input) = 0;

  virtual ChannelStatistics of_computed(const PassInput& input, Index channel) = 0;

  /// `input` has the whole grid.
  virtual std::shared_ptr<const Climatology> climatology(const PassInput& input, Anomaly::Period period) = 0;
};

/// Loads results, and makes those that are not saved.
class PassRunner final : public Passes {
 public:
  PassRunner(const Job& job, const Plan& plan, Engine& engine)
      : version_1_(job, plan), engine_(engine), store_(job, engine.reporter()) {}

  [[nodiscard]] const StatisticsStore& store() const { return store_; }

  PassResult statistics(const PassInput& input) override;
  ChannelStatistics of_computed(const PassInput& input, Index channel) override;
  std::shared_ptr<const Climatology> climatology(const PassInput& input, Anomaly::Period period) override;

 private:
  std::optional<PassResult> from_summaries(const PassInput& input, const PassRequest& request);
  std::vector<Climatology::Piece> make_pieces(const PassInput& input, Anomaly::Period period);

  Version1Results version_1_;
  Engine& engine_;
  StatisticsStore store_;
};

/// Reads no values and writes nothing: it notes what each pass would cost. Where statistics are not saved it gives a
/// mean of 0 and a deviation of 1, and where a climatology is not, null.
class PassForecaster final : public Passes {
 public:
  PassForecaster(const Job& job, const Plan& plan, const StatisticsStore& store, const Reporter& reporter)
      : version_1_(job, plan), store_(store), reporter_(reporter) {}

  /// Of the passes that have been asked for and are not saved, in that order.
  [[nodiscard]] const std::vector<PassCost>& costs() const { return costs_; }

  PassResult statistics(const PassInput& input) override;
  ChannelStatistics of_computed(const PassInput& input, Index channel) override;
  std::shared_ptr<const Climatology> climatology(const PassInput& input, Anomaly::Period period) override;

 private:
  Version1Results version_1_;
  const StatisticsStore& store_;
  const Reporter& reporter_;
  std::set<std::string> counted_;  ///< The stems of their requests.
  std::vector<PassCost> costs_;
};

}  // namespace gridstream
