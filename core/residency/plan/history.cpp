#include "residency/plan/history.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "residency/plan/order.hpp"
#include "residency/plan/recurrence.hpp"
#include "residency/plan/step_times.hpp"

namespace hoist::residency {
namespace {

/// Passes without a surprise, after which what went before was only a detour.
constexpr std::size_t passes_to_trust = 3;
/// Repeats that make a short loop, or a run of like passes among varying ones, the pass.
constexpr double passes_to_convince = 8;
constexpr std::size_t most_caution = 4;
/// Over which probabilities are estimated in the end.
constexpr double longest_survey = 64;

/// Whether groups are used more or less often than chance explains, given how many passes each
/// order was estimated from.
bool has_usage_changed(std::size_t groups, const Order& before, double passes_before,
                       const Order& after, double passes_after) {
  const auto uses = [](const Order& order, std::size_t group) {
    double sum = 0;
    for (const std::size_t index : order.steps_of(group)) sum += order.steps()[index].probability;
    return sum;
  };
  double unexplained = 0;
  for (std::size_t group = 0; group < groups; ++group) {
    const double was = uses(before, group);
    const double is = uses(after, group);
    if (is == was) continue;
    const double noise = std::sqrt((was + is) / 2 * (1 / passes_before + 1 / passes_after));
    if (std::abs(is - was) > 0.1 + 4 * noise) return true;
    unexplained += std::abs(is - was) - noise;
  }
  return unexplained > 0.1 * before.length();
}

}  // namespace

/// While all goes as expected it only follows the order. From a surprise on, and always if passes
/// vary, it keeps a log, in which it looks for a better order each time the log has grown a little.
class History::Learner {
 public:
  Learner(std::size_t groups, std::span<const Pass::Step> declared)
      : groups_(groups), order_(groups, declared), times_(order_), is_logging_(!order_.is_sure()) {}

  Position note(std::size_t group) {
    if (group == last_group_) return last_position_;
    last_group_ = group;
    std::uint64_t position = order_.follow(group);
    if (is_logging_ || order_.surprises() != surprises_) position = study(group, position);
    return last_position_ = position == Order::nowhere ? nowhere : origin_ + position;
  }

  void measure(Position position, double seconds) {
    if (position == nowhere || position < origin_) return;
    if (times_.record(position - origin_, seconds, order_)) ++revision_;
  }

 private:
  friend class History;

  /// Returns the position of the lease, which is another if the order is.
  std::uint64_t study(std::size_t group, std::uint64_t position) {
    if (std::exchange(surprises_, order_.surprises()) != order_.surprises()) {
      if (survey_surprises_++ == 0 && order_.is_sure()) survey_begin_ = log_.size();
      calm_leases_ = 0;
    } else if (++calm_leases_ > caution_ * passes_to_trust * order_.steps().size() &&
               order_.is_sure()) {
      is_logging_ = false;
      log_.clear();
      next_review_ = survey_begin_ = survey_surprises_ = 0;
      return position;
    }
    is_logging_ = true;
    log_.push_back(static_cast<std::uint32_t>(group));
    if (log_.size() < next_review_) return position;

    std::optional<std::uint64_t> moved = review_exact();
    if (!moved) moved = review_varying();
    if (log_.size() > 32 * groups_ + 1024) {
      const std::size_t old = log_.size() / 2;
      log_.erase(log_.begin(), log_.begin() + static_cast<std::ptrdiff_t>(old));
      survey_begin_ -= std::min(survey_begin_, old);
    }
    next_review_ = log_.size() + 1 + log_.size() / 8;
    return moved.value_or(position);
  }

  std::optional<std::uint64_t> review_exact() {
    if (order_.is_sure() && survey_surprises_ == 0) return std::nullopt;
    const std::optional<Recurrence> found = find_exact_pass(log_, groups_);
    if (!found) return std::nullopt;
    const auto leases = static_cast<double>(log_.size() - found->begin);
    const auto caution = static_cast<double>(caution_);
    if (caution_ > 1 && found->passes < 1 + caution) return std::nullopt;
    if (order_.is_sure() ? may_be_inner_loop(*found, leases / caution) || is_in_force(*found)
                         : leases / caution < passes_to_convince * order_.length()) {
      return std::nullopt;
    }
    return adopt(replay(*found, log_), found->passes);
  }

  /// Each survey is of new leases, and of twice as many passes as the last unless things go wrong.
  std::optional<std::uint64_t> review_varying() {
    const LeaseLog survey = LeaseLog(log_).subspan(survey_begin_);
    const auto leases = static_cast<double>(survey.size());
    const auto surprises = static_cast<double>(survey_surprises_);
    const double wanted = std::min(2 * passes_seen_, longest_survey);
    const bool is_due = !order_.is_sure() && (leases >= (wanted + 2) * order_.length() ||
                                              survey.size() >= 16 * groups_ + 512);
    const bool is_failing = surprises >= 0.02 * leases && calm_leases_ <= order_.steps().size();
    if (!is_due && !is_failing) return std::nullopt;

    const std::optional<Recurrence> found = find_varying_pass(survey, groups_);
    if (!found || (order_.is_sure() && may_be_inner_loop(*found, leases / 2))) return std::nullopt;
    Replay candidate = replay(*found, survey);
    const Order& order = candidate.order;
    if (order.is_sure() && order_.is_sure()) return std::nullopt;
    const bool fits_better = surprises > 2 * static_cast<double>(order.surprises()) + 0.02 * leases;
    const bool knows_more =
        !order_.is_sure() && found->passes >= 2 * passes_seen_ && passes_seen_ < longest_survey / 2;
    if (fits_better || knows_more ||
        has_usage_changed(groups_, order_, passes_seen_, order, found->passes)) {
      return adopt(std::move(candidate), found->passes);
    }
    if (is_due) begin_survey();
    return std::nullopt;
  }

  /// What was seen in fewer `leases` than a pass has had so far may be only a part of one.
  [[nodiscard]] bool may_be_inner_loop(const Recurrence& found, double leases) const {
    const double usual = order_.steps().empty() ? static_cast<double>(groups_) : order_.length();
    return leases < usual && found.passes < passes_to_convince * static_cast<double>(caution_);
  }

  /// Whether it has the same steps as the order, wherever they begin.
  [[nodiscard]] bool is_in_force(const Recurrence& found) const {
    std::vector<Pass::Step> twice = order_.steps();
    twice.insert(twice.end(), order_.steps().begin(), order_.steps().end());
    return found.steps.size() == order_.steps().size() &&
           !std::ranges::search(twice, found.steps, {}, &Pass::Step::group, &Pass::Step::group)
                .empty();
  }

  /// An order that has followed the log up to the present lease.
  struct Replay {
    Order order;
    std::uint64_t position = Order::nowhere;
  };

  [[nodiscard]] Replay replay(const Recurrence& found, LeaseLog log) const {
    Replay result{Order(groups_, found.steps)};
    for (const std::uint32_t group : log.subspan(found.begin)) {
      result.position = result.order.follow(group);
    }
    return result;
  }

  std::uint64_t adopt(Replay chosen, double passes) {
    if (order_.is_sure() && origin_ > 0) {
      const std::uint64_t lasted = (order_.next() - adopted_at_) / order_.steps().size();
      if (lasted < 16) caution_ = std::min(2 * caution_, most_caution);
      if (lasted > 64) caution_ = 1;
    }
    adopted_at_ = chosen.order.next();
    times_.carry_over(order_, chosen.order);
    origin_ += order_.next() + 2 * std::max(order_.steps().size(), chosen.order.steps().size()) + 1;
    order_ = std::move(chosen.order);
    surprises_ = order_.surprises();
    passes_seen_ = passes;
    calm_leases_ = 0;
    begin_survey();
    ++revision_;
    return chosen.position;
  }

  void begin_survey() noexcept {
    survey_begin_ = log_.size();
    survey_surprises_ = 0;
  }

  std::size_t groups_;
  Order order_;
  StepTimes times_;
  Position origin_ = 0;  // of the order's own positions
  std::uint64_t revision_ = 0;
  std::size_t last_group_ = SIZE_MAX;
  Position last_position_ = nowhere;
  std::uint64_t surprises_ = 0;  // those of the order that were studied
  bool is_logging_;

  double passes_seen_ = longest_survey;  // from which the order was estimated
  std::uint64_t adopted_at_ = 0;         // a position of the order's own
  std::size_t caution_ = 1;  // multiplies the evidence asked for; rises if learned orders fail soon
  std::vector<std::uint32_t> log_;
  std::size_t next_review_ = 0;   // a size of the log
  std::size_t survey_begin_ = 0;  // in the log: what the order has not been checked against
  std::size_t survey_surprises_ = 0;
  std::size_t calm_leases_ = 0;  // since the last surprise
};

History::History(std::size_t groups, std::span<const Pass::Step> declared)
    : learner_(std::make_unique<Learner>(groups, declared)) {}
History::History(History&&) noexcept = default;
History& History::operator=(History&&) noexcept = default;
History::~History() = default;

History::Position History::note(std::size_t group) { return learner_->note(group); }

void History::measure(Position position, double seconds) { learner_->measure(position, seconds); }

History::Position History::next() const noexcept {
  return learner_->origin_ + learner_->order_.next();
}

const Pass::Step& History::at(Position position) const noexcept {
  return steps()[(position - learner_->origin_) % steps().size()];
}

const std::vector<Pass::Step>& History::steps() const noexcept { return learner_->order_.steps(); }

std::uint64_t History::revision() const noexcept { return learner_->revision_; }

bool History::is_timed() const noexcept { return learner_->times_.is_timed(); }

}  // namespace hoist::residency
