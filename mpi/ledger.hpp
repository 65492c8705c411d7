// What one rank knows of the job: who owes whom a message, who has left, and what has gone wrong.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <optional>
#include <string_view>
#include <vector>

#include "hoist/error.hpp"

namespace hoist::mpi {

/// Messages are numbered in each lane by itself, so that neither has to wait for the other.
enum class Lane : std::uint8_t { tensors, exchanges };

/// One end of one message.
struct Ticket {
  Lane lane = Lane::tensors;
  int peer = 0;
  std::uint64_t number = 0;
};

struct Fault {
  ErrorCode code = ErrorCode::failed;
  std::array<char, 2000> text{};  ///< ends with a zero

  [[nodiscard]] std::exception_ptr error() const;
};

/// The messages that one rank has promised another, and those that it expects of it, by lane.
struct Account {
  std::array<std::uint64_t, 2> sends{};
  std::array<std::uint64_t, 2> receives{};
};

/// What a rank tells every rank when it fails, and when it leaves. It travels as its bytes.
struct Notice {
  std::optional<Account> final_account{};  ///< once it has left
  std::optional<Fault> fault{};            ///< which may be another's
};

class Ledger {
 public:
  Ledger(int rank, int ranks) : rank_(rank), mine_(ranks), theirs_(ranks) {}

  /// Both throw ErrorCode::invalid_argument if there is no such rank, or this one has left.
  Ticket promise(Lane lane, int to);
  Ticket expect(Lane lane, int from);

  /// Only the first fault counts, be it this rank's or another's.
  void fail(ErrorCode code, std::string_view what);
  void leave();
  void hear(int from, const Notice& notice);

  [[nodiscard]] const std::optional<Fault>& fault() const noexcept { return fault_; }
  [[nodiscard]] bool have_all_left() const noexcept { return departures_ == theirs_.size(); }
  /// One for each rank if there is news, and else none.
  [[nodiscard]] std::vector<Notice> take_notices();

 private:
  Account& account_with(int peer);
  /// Fails if the peer has left, and this rank counts on a message that it did not.
  void audit(int peer);

  int rank_;
  std::vector<Account> mine_;
  std::vector<std::optional<Account>> theirs_;
  std::size_t departures_ = 0;
  std::optional<Fault> fault_;
  bool has_left_ = false;
  bool has_news_ = false;
};

}  // namespace hoist::mpi
