#include "ledger.hpp"

#include <utility>

#include "refuse.hpp"

namespace hoist::mpi {

std::exception_ptr Fault::error() const {
  return std::make_exception_ptr(Error(code, text.data()));
}

Account& Ledger::account_with(int peer) {
  if (peer < 0 || std::cmp_greater_equal(peer, mine_.size())) {
    refuse(ErrorCode::invalid_argument, "there is no rank {} in a job of {}", peer, mine_.size());
  }
  if (has_left_) refuse(ErrorCode::invalid_argument, "rank {} has left the job", rank_);
  return mine_[peer];
}

Ticket Ledger::promise(Lane lane, int to) {
  const Ticket ticket{lane, to, account_with(to).sends[static_cast<std::size_t>(lane)]++};
  audit(to);
  return ticket;
}

Ticket Ledger::expect(Lane lane, int from) {
  const Ticket ticket{lane, from, account_with(from).receives[static_cast<std::size_t>(lane)]++};
  audit(from);
  return ticket;
}

void Ledger::fail(ErrorCode code, std::string_view what) {
  if (fault_) return;
  Fault& fault = fault_.emplace(Fault{code});
  fmt::format_to_n(fault.text.data(), fault.text.size() - 1, "rank {}: {}", rank_, what);
  has_news_ = true;
}

void Ledger::leave() { has_left_ = has_news_ = true; }

void Ledger::hear(int from, const Notice& notice) {
  if (!fault_) fault_ = notice.fault;
  if (!notice.final_account || theirs_[from]) return;
  theirs_[from] = notice.final_account;
  ++departures_;
  audit(from);
}

void Ledger::audit(int peer) {
  const std::optional<Account>& theirs = theirs_[peer];
  if (!theirs) return;
  const Account& mine = mine_[peer];
  const auto left_without = [&](std::string_view deed) {
    fail(ErrorCode::failed, fmt::format("rank {} has left the job without {}", peer, deed));
  };
  constexpr auto tensors = static_cast<std::size_t>(Lane::tensors);
  constexpr auto exchanges = static_cast<std::size_t>(Lane::exchanges);
  if (mine.receives[tensors] > theirs->sends[tensors]) {
    left_without("sending what this rank waits for");
  } else if (mine.sends[tensors] > theirs->receives[tensors]) {
    left_without("receiving what this rank sends");
  } else if (mine.sends[exchanges] > theirs->receives[exchanges]) {
    left_without("making this collective call");
  }
}

std::vector<Notice> Ledger::take_notices() {
  if (!std::exchange(has_news_, false)) return {};
  std::vector<Notice> notices(mine_.size(), {.fault = fault_});
  for (std::size_t i = 0; has_left_ && i < notices.size(); ++i) notices[i].final_account = mine_[i];
  return notices;
}

}  // namespace hoist::mpi
