#include "loader/mixture/mixed_stream.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/json.hpp"
#include "core/text.hpp"
#include "loader/mixture/in_part.hpp"
#include "loader/mixture/turns.hpp"
#include "loader/read/workers.hpp"
#include "loader/stream/saved_state.hpp"
#include "loader/stream/stream_impl.hpp"

namespace gridstream {
namespace {

constexpr const char* kMixedStateFormat = "gridstream mixture state";
constexpr int kMixedStateVersion = 1;

/// What both kinds of mixed stream share: their parts, and a state that holds the state of each part.
class MixedStream : public Stream::Impl {
 public:
  explicit MixedStream(std::vector<PartStream> parts) : parts_(std::move(parts)) {
    for (Index i = 0; i < part_count(); ++i) batches_ += part(i).batches_per_epoch();
  }

  [[nodiscard]] Index batches_per_epoch() const final { return batches_; }

  [[nodiscard]] std::string state() const final {
    Json state{{"format", kMixedStateFormat}, {"version", kMixedStateVersion}, {"mix", describe_parts()}};
    write_position(state);
    for (const PartStream& one : parts_) state["parts"][one.name] = Json::parse(one.stream.state());
    return to_text(state, -1);
  }

  void restore(std::string_view text) final {
    const Json before = Json::parse(state());
    try {
      const Json saved = Json::parse(text);
      require_own(saved);
      go_to(saved);
    } catch (const Json::exception& error) {
      go_to(before);
      fail_for_unreadable_state(error);
    } catch (const Error&) {
      go_to(before);  // Some parts may have moved already.
      throw;
    }
  }

  [[nodiscard]] Metrics metrics() const final {
    Metrics all = part(0).metrics();  // Its traffic is that of the whole process.
    for (Index i = 1; i < part_count(); ++i) {
      const Metrics more = part(i).metrics();
      for (const auto count : {&Metrics::batches, &Metrics::read_bytes, &Metrics::decoded_bytes,
                               &Metrics::gathered_bytes, &Metrics::timed_batches, &Metrics::copied_bytes,
                               &Metrics::disk_read_bytes, &Metrics::disk_written_bytes, &Metrics::budget_bytes})
        all.*count += more.*count;
      for (const auto seconds :
           {&Metrics::wait_seconds, &Metrics::read_seconds, &Metrics::decode_seconds, &Metrics::gather_seconds,
            &Metrics::stalled_seconds, &Metrics::copy_seconds, &Metrics::kernel_seconds})
        all.*seconds += more.*seconds;
    }
    return all;
  }

 protected:
  [[nodiscard]] Index part_count() const { return std::ssize(parts_); }
  [[nodiscard]] Stream::Impl& part(Index number) const { return of(parts_[number].stream); }
  [[nodiscard]] const std::string& name_of(Index number) const { return parts_[number].name; }

  [[nodiscard]] std::vector<double> weights() const {
    std::vector<double> all;
    all.reserve(parts_.size());
    for (const PartStream& one : parts_) all.push_back(one.weight);
    return all;
  }

 private:
  /// What the states of the parts do not tell.
  virtual void write_position(Json& state) const = 0;
  virtual void read_position(const Json& state) = 0;

  [[nodiscard]] std::string describe_parts() const {
    std::vector<std::string> all;
    all.reserve(parts_.size());
    for (const PartStream& one : parts_) all.push_back(fmt::format("{} at weight {}", one.name, one.weight));
    return join(all, ", ");
  }

  void require_own(const Json& saved) const {
    if (saved.at("format") != kMixedStateFormat) {
      fail(ErrorCode::invalid_job,
           "the saved state is not that of a mixture; restore it on a stream of the job that it is from");
    }
    require_known_version(saved, kMixedStateVersion);
    if (const auto then = saved.at("mix").get<std::string>(); then != describe_parts()) {
      fail(ErrorCode::invalid_job,
           "the saved state is from another job: mix was [{}] and is [{}]; put that back, or start from a fresh epoch "
           "without the state",
           then, describe_parts());
    }
  }

  void go_to(const Json& saved) {
    for (Index i = 0; i < part_count(); ++i)
      in_part(name_of(i), [&] { part(i).restore(to_text(saved.at("parts").at(name_of(i)), -1)); });
    read_position(saved);
  }

  std::vector<PartStream> parts_;
  Index batches_ = 0;
};

/// Each part gives one epoch, one part after another.
class PartsInSequence final : public MixedStream {
 public:
  using MixedStream::MixedStream;

  void seek(Index epoch, Index batch) override {
    for (Index i = 0; i < part_count(); ++i) {
      const Index own = std::min(batch, part(i).batches_per_epoch());
      part(i).seek(epoch, own);
      batch -= own;
    }
  }

  std::optional<Batch> next() override { return current_part().next(); }
  [[nodiscard]] Index epoch() const override { return part(0).epoch(); }

  [[nodiscard]] Index batches_left() const override {
    Index left = 0;
    for (Index i = 0; i < part_count(); ++i) left += part(i).batches_left();
    return left;
  }

  [[nodiscard]] std::vector<std::string> coming_parts(Index batches) const override {
    std::vector<std::string> names;
    for (Index i = 0; i < part_count(); ++i)
      names.insert(names.end(), std::min(part(i).batches_left(), batches - std::ssize(names)), name_of(i));
    return names;
  }

 private:
  /// The first that has batches left, or else the last.
  [[nodiscard]] Stream::Impl& current_part() const {
    Index i = 0;
    while (i + 1 < part_count() && part(i).is_at_end_of_epoch()) ++i;
    return part(i);
  }

  void write_position(Json& /*state*/) const override {}
  void read_position(const Json& /*state*/) override {}
};

/// The parts take turns by their weights.
class PartsInTurn final : public MixedStream {
 public:
  PartsInTurn(std::vector<PartStream> parts, Index world) : MixedStream(std::move(parts)), world_(world) {}

  /// After a whole epoch, each part goes on from where it is. That is also where a jump puts it, unless the number of
  /// ranks has changed on the way.
  void seek(Index epoch, Index batch) override {
    const bool goes_on = batch == 0 && (is_over_ ? epoch == epoch_ + 1 : epoch == epoch_ && taken_ == 0);
    turns_ = Turns{weights()};
    turns_.advance(batch);
    epoch_ = epoch;
    taken_ = batch * world_;
    is_over_ = batch == batches_per_epoch();
    if (goes_on) return;
    Turns whole_epoch{weights()};
    whole_epoch.advance(batches_per_epoch());
    for (Index i = 0; i < part_count(); ++i) {
      const Index before = saturating_add(saturating_mul(epoch, whole_epoch.counts()[i]), turns_.counts()[i]);
      part(i).seek(before / part(i).batches_per_epoch(), before % part(i).batches_per_epoch());
    }
  }

  std::optional<Batch> next() override {
    if (is_over_) return std::nullopt;
    Stream::Impl& chosen = part(turns_.next_part());
    if (chosen.is_at_end_of_epoch()) chosen.seek(chosen.epoch() + 1, 0);
    std::optional<Batch> batch = chosen.next();  // If this throws, the next call tries the same batch again.
    turns_.advance();
    taken_ += world_;
    is_over_ = has_taken_an_epoch();
    return batch;
  }

  [[nodiscard]] Index epoch() const override { return epoch_; }

  [[nodiscard]] Index batches_left() const override {
    return is_over_ ? 0 : batches_per_epoch() - ceil_div(taken_, world_);
  }

  [[nodiscard]] std::vector<std::string> coming_parts(Index batches) const override {
    std::vector<std::string> names;
    for (Turns turns = turns_; std::ssize(names) < batches; turns.advance())
      names.push_back(name_of(turns.next_part()));
    return names;
  }

 private:
  [[nodiscard]] bool has_taken_an_epoch() const { return ceil_div(taken_, world_) >= batches_per_epoch(); }

  void write_position(Json& state) const override {
    state["epoch"] = epoch_;
    state["taken"] = taken_;
    state["turns"] = turns_.counts();
    state["epoch_is_over"] = is_over_;
  }

  void read_position(const Json& state) override {
    std::vector<Index> counts(part_count());
    for (Index i = 0; i < part_count(); ++i) counts[i] = saved_number(state.at("turns").at(i));
    turns_ = Turns{weights(), std::move(counts)};
    epoch_ = saved_number(state.at("epoch"));
    taken_ = saved_number(state.at("taken"));
    is_over_ = state.at("epoch_is_over").get<bool>() || has_taken_an_epoch();
  }

  Index world_;
  Index epoch_ = 0;
  Turns turns_{weights()};
  Index taken_ = 0;  ///< Batches of this epoch, by all ranks together.
  bool is_over_ = false;
};

}  // namespace

Stream mix_streams(std::vector<PartStream> parts, bool is_held_out, Index world) {
  if (is_held_out) return Stream{share_in_this_process(std::make_unique<PartsInSequence>(std::move(parts)))};
  return Stream{share_in_this_process(std::make_unique<PartsInTurn>(std::move(parts), world))};
}

}  // namespace gridstream
